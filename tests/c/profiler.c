// The least that a runtime accepts as a profiler. It says how it was loaded, in the file that
// PROFILER_LOG names.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t a;
    uint16_t b, c;
    uint8_t d[8];
} Guid;
typedef void (*Method)(void);
typedef struct {
    Method *methods;
} Object;

static const Guid PROFILER = {0x01234567, 0x89ab, 0xcdef, {0, 1, 2, 3, 4, 5, 6, 7}};
// The first fields of the ids of ICorProfilerCallback, and of its versions 2 and 3.
static const uint32_t CALLBACKS[] = {0x176FBED1, 0x8A8CC829, 0x4FD2ED52};
static const int32_t NO_INTERFACE = (int32_t)0x80004002, NO_CLASS = (int32_t)0x80040111;

enum { QUERY_INTERFACE = 0, INITIALIZE = 3, CREATE_INSTANCE = 3, INITIALIZE_FOR_ATTACH = 80, SLOTS = 83 };

static Method callback_methods[SLOTS], factory_methods[5];
static Object callback = {callback_methods}, factory = {factory_methods};

static int32_t say(const char *how, const char *data, uint32_t size) {
    FILE *log = fopen(getenv("PROFILER_LOG"), "w");
    fprintf(log, "%s%.*s", how, (int)size, data);
    return fclose(log);
}

static int32_t succeed(void) { return 0; }

static int32_t initialize(void) { return say("started", "", 0); }

static int32_t attach(Object *self, void *info, const char *data, uint32_t size) {
    (void)self, (void)info;
    return say("attached with ", data, size);
}

static int32_t query(Object *self, const Guid *id, Object **result) {
    for (size_t i = 0; i < sizeof CALLBACKS / sizeof *CALLBACKS; i++) {
        if (id->a == CALLBACKS[i]) {
            *result = self;
            return 0;
        }
    }
    *result = NULL;
    return NO_INTERFACE;
}

static int32_t create(Object *self, void *outer, const Guid *id, Object **result) {
    (void)self, (void)outer;
    return query(&callback, id, result);
}

int32_t DllGetClassObject(const Guid *class_id, const Guid *id, Object **result) {
    (void)id;
    if (memcmp(class_id, &PROFILER, sizeof PROFILER) != 0) {
        return NO_CLASS;
    }
    for (int i = 0; i < SLOTS; i++) {
        callback_methods[i] = factory_methods[i % 5] = (Method)succeed;
    }
    callback_methods[QUERY_INTERFACE] = (Method)query;
    callback_methods[INITIALIZE] = (Method)initialize;
    callback_methods[INITIALIZE_FOR_ATTACH] = (Method)attach;
    factory_methods[CREATE_INSTANCE] = (Method)create;
    *result = &factory;
    return 0;
}
