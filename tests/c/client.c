// Uses the library as a C program would, and misuses it in the ways that it must survive.
// Usage: client PID FILE. Prints a line each: the capture's report, its sizes summed, its types,
// and a wall-time profile.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memory_introspect.h"

#define CHECK(condition)                                        \
    do {                                                        \
        if (!(condition)) {                                     \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(1);                                            \
        }                                                       \
    } while (0)

static char *report_of(mi_handle job) {
    size_t length;
    CHECK(mi_report(job, NULL, 0, &length) == MI_BUFFER_TOO_SMALL);
    char *report = malloc(length + 1);
    CHECK(mi_report(job, report, length, &length) == MI_BUFFER_TOO_SMALL);
    CHECK(mi_report(job, report, length + 1, &length) == MI_OK);
    CHECK(strlen(report) == length);
    return report;
}

static void print_report(mi_handle job) {
    char *report = report_of(job);
    puts(report);
    free(report);
}

static void expect_failure(mi_handle job, const char *words) {
    CHECK(mi_wait(job, MI_WAIT_FOREVER) == MI_FAILED);
    char *report = report_of(job);
    CHECK(strstr(report, words) != NULL);
    free(report);
    CHECK(mi_release(job) == MI_OK);
}

static uint64_t sum_of_sizes(mi_handle graph) {
    uint64_t sizes[1000], sum = 0, offset = 0;
    size_t length;
    do {
        CHECK(mi_read(graph, "size", offset, sizes, sizeof sizes, &length) == MI_OK);
        for (size_t index = 0; index < length / sizeof *sizes; index++) {
            sum += sizes[index];
        }
        offset += length;
    } while (length > 0);
    return sum;
}

static void misuse(int32_t pid, mi_handle graph) {
    mi_handle job, stale = 12345;
    size_t length;
    CHECK(mi_collect_graph(pid, NULL, NULL) == MI_INVALID_ARGUMENT);
    CHECK(mi_collect_graph(pid, "\xff", &job) == MI_INVALID_ARGUMENT && job == 0);
    CHECK(mi_start(NULL, NULL, 0, &job) == MI_INVALID_ARGUMENT);
    CHECK(mi_start("{}", NULL, 1, &job) == MI_INVALID_ARGUMENT);
    CHECK(mi_start("{}", &stale, 1, &job) == MI_INVALID_HANDLE);
    CHECK(mi_wait(0, 0) == MI_INVALID_HANDLE);
    CHECK(mi_report(graph, NULL, 10, &length) == MI_INVALID_ARGUMENT);
    CHECK(mi_read(graph, "colour", 0, NULL, 0, &length) == MI_INVALID_ARGUMENT);
    CHECK(mi_read(graph, "size", UINT64_MAX, &job, sizeof job, &length) == MI_OK && length == 0);

    CHECK(mi_collect_graph(pid, "{", &job) == MI_OK);
    expect_failure(job, "not a JSON object");
    CHECK(mi_collect_graph(pid, "{\"maxNode\": 1}", &job) == MI_OK);
    expect_failure(job, "maxNodes");
    CHECK(mi_collect_graph(pid, "{\"bufferMb\": -1}", &job) == MI_OK);
    expect_failure(job, "Option bufferMb");
    CHECK(mi_collect_graph(-1, NULL, &job) == MI_OK);
    expect_failure(job, "invalidArgument");
    CHECK(mi_start("{\"request\": \"listTypes\"}", NULL, 0, &job) == MI_OK);
    expect_failure(job, "needs a graph");
}

static void dump(int32_t pid, const char *beside) {
    char path[1000], magic[4];
    mi_handle job;
    snprintf(path, sizeof path, "%s.core", beside);
    CHECK(mi_dump(pid, NULL, MI_DUMP_MINI, NULL, &job) == MI_INVALID_ARGUMENT);
    CHECK(mi_dump(pid, path, 4, NULL, &job) == MI_INVALID_ARGUMENT && job == 0);
    CHECK(mi_dump(pid, path, MI_DUMP_MINI, NULL, &job) == MI_OK);
    CHECK(mi_wait(job, MI_WAIT_FOREVER) == MI_OK && mi_release(job) == MI_OK);
    FILE *file = fopen(path, "rb");
    CHECK(file != NULL && fread(magic, 1, 4, file) == 4 && memcmp(magic, "\177ELF", 4) == 0);
    CHECK(fclose(file) == 0 && remove(path) == 0);
}

static void print_profile(int32_t pid) {
    mi_handle trace, ranking;
    CHECK(mi_sample(pid, 0, NULL, &trace) == MI_OK);
    expect_failure(trace, "more than 0");
    CHECK(mi_sample(pid, 200, NULL, &trace) == MI_OK && mi_wait(trace, MI_WAIT_FOREVER) == MI_OK);
    CHECK(mi_start("{\"request\": \"reportProfile\", \"wall\": true}", &trace, 1, &ranking) == MI_OK);
    CHECK(mi_wait(ranking, MI_WAIT_FOREVER) == MI_OK);
    print_report(ranking);
    CHECK(mi_release(trace) == MI_OK && mi_release(ranking) == MI_OK);
}

int main(int count, char **arguments) {
    CHECK(count == 3 && mi_abi_version() == MI_ABI_VERSION);
    int32_t pid = atoi(arguments[1]);
    mi_handle graph, types, saving;
    CHECK(mi_collect_graph(pid, NULL, &graph) == MI_OK);
    mi_status status;
    while ((status = mi_wait(graph, 10)) == MI_PENDING) {
    }
    print_report(graph);
    CHECK(status == MI_OK);
    printf("%llu\n", (unsigned long long)sum_of_sizes(graph));
    misuse(pid, graph);
    dump(pid, arguments[2]);

    char request[1000];
    snprintf(request, sizeof request, "{\"request\": \"saveGraph\", \"path\": \"%s\"}", arguments[2]);
    CHECK(mi_start(request, &graph, 1, &saving) == MI_OK);
    CHECK(mi_start("{\"request\": \"listTypes\"}", &graph, 1, &types) == MI_OK);
    CHECK(mi_release(graph) == MI_OK);
    CHECK(mi_release(graph) == MI_INVALID_HANDLE && mi_cancel(graph) == MI_INVALID_HANDLE);
    CHECK(mi_wait(saving, MI_WAIT_FOREVER) == MI_OK && mi_wait(types, MI_WAIT_FOREVER) == MI_OK);
    print_report(types);
    CHECK(mi_release(saving) == MI_OK && mi_release(types) == MI_OK);
    print_profile(pid);
    return 0;
}
