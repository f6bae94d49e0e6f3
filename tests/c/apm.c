// A profiler that behaves as monitoring agents do. With APM_LOG, it suspends the runtime 100 times a
// second, and adds a byte to that file each time. Without, it only takes a notification slot.

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

typedef void (*Method)(void);
typedef struct {
    Method *methods;
} Object;
typedef int32_t (*Query)(Object *, const void *, Object **);
typedef int32_t (*Action)(Object *);

// ICorProfilerInfo10
static const uint32_t INFO[] = {0x2F1B5152, 0x40C9C869, 0xBE3A5FAA, 0x20D76B02};

enum { QUERY_INTERFACE = 0, CREATE_INSTANCE = 3, INITIALIZE = 3, LOAD_AS_NOTIFICATION_ONLY = 97, SLOTS = 98 };
enum { SUSPEND_RUNTIME = 97, RESUME_RUNTIME = 98 };

static Method callback_methods[SLOTS], factory_methods[5];
static Object callback = {callback_methods}, factory = {factory_methods};

static void *suspend(void *argument) {
    Object *info = argument;
    int log = open(getenv("APM_LOG"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (usleep(10000), 1) {
        if (((Action)info->methods[SUSPEND_RUNTIME])(info) == 0) {
            usleep(200);
            if (((Action)info->methods[RESUME_RUNTIME])(info) != 0 || write(log, ".", 1) != 1) {
                abort();
            }
        }
    }
    return NULL;
}

static int32_t initialize(Object *self, Object *runtime) {
    (void)self;
    Object *info;
    pthread_t thread;
    if (getenv("APM_LOG") == NULL) {
        return 0;
    }
    int32_t result = ((Query)runtime->methods[QUERY_INTERFACE])(runtime, INFO, &info);
    return result != 0 ? result : -pthread_create(&thread, NULL, suspend, info);
}

static int32_t succeed(void) { return 0; }

static int32_t notifies_only(Object *self, int32_t *answer) {
    (void)self;
    *answer = getenv("APM_LOG") == NULL;
    return 0;
}

// The runtime asks only for versions of ICorProfilerCallback.
static int32_t query(Object *self, const void *id, Object **result) {
    (void)self, (void)id;
    *result = &callback;
    return 0;
}

static int32_t create(Object *self, void *outer, const void *id, Object **result) {
    (void)outer;
    return query(self, id, result);
}

int32_t DllGetClassObject(const void *class_id, const void *id, Object **result) {
    (void)class_id, (void)id;
    for (int i = 0; i < SLOTS; i++) {
        callback_methods[i] = factory_methods[i % 5] = (Method)succeed;
    }
    callback_methods[QUERY_INTERFACE] = (Method)query;
    callback_methods[INITIALIZE] = (Method)initialize;
    callback_methods[LOAD_AS_NOTIFICATION_ONLY] = (Method)notifies_only;
    factory_methods[CREATE_INSTANCE] = (Method)create;
    *result = &factory;
    return 0;
}
