// Preloaded into a .NET program, for tests/harness/src/referee.rs.
//
// It has the program take snapshots of itself from a native thread, so that asking for one changes
// no managed object. A connection to REFEREE_SOCKET sends two lines, a request for a graph and one
// to save it, and gets the report of the last that ran.
//
// It also says that the machine has REFEREE_PROCESSORS, as a small container on a large host is told.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "memory_introspect.h"

#define FROM(library, name) ((__typeof__(name) *)dlsym(library, #name))

static long processors;
static int listener;

long sysconf(int name) {
    int is_count = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return is_count && processors != 0 ? processors : FROM(RTLD_NEXT, sysconf)(name);
}

static void answer(FILE *connection, void *library) {
    static char line[1 << 16];
    mi_handle job = 0;
    for (size_t step = 0; step < 2 && fgets(line, sizeof line, connection) != NULL; step++) {
        mi_handle input = job;
        FROM(library, mi_start)(line, &input, step, &job);
        FROM(library, mi_release)(input);
        if (FROM(library, mi_wait)(job, MI_WAIT_FOREVER) != MI_OK) {
            break;
        }
    }
    // Closing with a line unread would reset the connection.
    shutdown(fileno(connection), SHUT_RD);
    while (fgets(line, sizeof line, connection) != NULL) {
    }
    size_t length;
    if (FROM(library, mi_report)(job, line, sizeof line, &length) == MI_OK) {
        send(fileno(connection), line, length, MSG_NOSIGNAL);
    }
    FROM(library, mi_release)(job);
}

static void *serve(void *unused) {
    for (int accepted; (accepted = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        FILE *connection = fdopen(accepted, "r");
        answer(connection, dlopen(getenv("REFEREE_LIBRARY"), RTLD_NOW));
        fclose(connection);
    }
    return unused;
}

__attribute__((constructor)) static void start(void) {
    // The program's children, such as createdump, run without us.
    unsetenv("LD_PRELOAD");
    processors = atol(getenv("REFEREE_PROCESSORS"));
    if (processors == 1) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
    }

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, getenv("REFEREE_SOCKET"), sizeof address.sun_path - 1);
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 1) != 0) {
        perror("referee");
        exit(1);
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
