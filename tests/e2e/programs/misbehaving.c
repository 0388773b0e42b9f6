/* Marked programs that do what real ones do and simple ones do not. The first argument chooses one. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <likwid.h>
#include <netinet/in.h>
#include <pmugate.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

void simulator_work(uint64_t units) __attribute__((weak));

static void work(uint64_t units) {
    if (simulator_work) simulator_work(units);
}

static void region(const char* tag, uint64_t units) {
    likwid_markerStartRegion(tag);
    work(units);
    likwid_markerStopRegion(tag);
}

static void recurse(int depth) {
    likwid_markerStartRegion("r");
    work(100);
    if (depth > 1) recurse(depth - 1);
    likwid_markerStopRegion("r");
}
static void recursion(void) { recurse(10); }

static void left_open(void) {
    region("r", 100);
    likwid_markerStartRegion("r");
    work(900);
}

static void across_a_switch(void) {
    likwid_markerStartRegion("r");
    work(100);
    if (fork() == 0) likwid_markerNextGroup(), _exit(0);
    wait(NULL);
    work(900);
    likwid_markerStopRegion("r");
}

static void warm_up(void) {
    region("r", 7000);
    likwid_markerResetRegion("r");
    region("r", 100);
    int count = 1, calls = 0;
    double value = 0, seconds = 0;
    likwid_markerGetRegion("r", &count, &value, &seconds, &calls);
    fprintf(stderr, "got %d call of %.0f\n", calls, value);
}

static void team(void) {
#pragma omp parallel
    work(100);
}
static void around_a_team(void) {
    likwid_markerStartRegion("r");
    team();
    likwid_markerStopRegion("r");
}
static void around_a_team_on_all(void) {
    pmugate_region_start_all_cpus("r", 1);
    team();
    pmugate_region_stop("r", 1);
}

/* Descriptors */

/* Puts a file or socket of its own under each number that the library had, and counts what arrives there. */
static void reusing_descriptors(const char* kind) {
    int numbers[64], ends[64], count = 0;
    region("r", 100);
    DIR* folder = opendir("/proc/self/fd");
    for (struct dirent* entry; (entry = readdir(folder)) != NULL;)
        if (atoi(entry->d_name) > 2 && atoi(entry->d_name) != dirfd(folder)) numbers[count++] = atoi(entry->d_name);
    closefrom(3);
    for (int n = 0; n < count; n++) {
        int pair[2];
        if (strcmp(kind, "file") == 0) {
            pair[0] = pair[1] = open(".", O_TMPFILE | O_RDWR, 0600);
        } else if (strcmp(kind, "tcp") == 0) {
            struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
            socklen_t size = sizeof address;
            const int listener = socket(AF_INET, SOCK_STREAM, 0);
            pair[0] = socket(AF_INET, SOCK_STREAM, 0);
            if (bind(listener, (void*)&address, size) || listen(listener, 1) ||
                getsockname(listener, (void*)&address, &size) || connect(pair[0], (void*)&address, size))
                exit(2);
            pair[1] = accept(listener, NULL, NULL);
        } else {
            socketpair(AF_UNIX, strcmp(kind, "stream") == 0 ? SOCK_STREAM : SOCK_DGRAM, 0, pair);
        }
        ends[n] = pair[1];
        fcntl(ends[n], F_SETFL, O_NONBLOCK);
        if (dup2(pair[0], numbers[n]) < 0) exit(2);
    }
    for (int call = 0; call < 9; call++) region("r", 100);
    likwid_markerClose();
    int foreign = 0, closed = 0;
    for (int n = 0; n < count; n++) {
        char byte;
        lseek(ends[n], 0, SEEK_SET);
        foreign += read(ends[n], &byte, 1) > 0;
        closed += fcntl(numbers[n], F_GETFD) < 0;
    }
    fprintf(stderr, "%s reused, %d written to, %d closed\n", count > 0 ? "some" : "none", foreign, closed);
}

static pthread_barrier_t all_there;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void* call_and_stay(void* unused) {
    pthread_mutex_lock(&turn);
    region("r", 10);
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_there);
    pthread_barrier_wait(&all_there);
    return unused;
}

static void many_threads(void) {
    enum { THREADS = 100 };
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_there, NULL, THREADS + 1);
    for (int n = 0; n < THREADS; n++) pthread_create(&threads[n], NULL, call_and_stay, NULL);
    pthread_barrier_wait(&all_there);
    fprintf(stderr, "next descriptor: %d\n", dup(0));
    pthread_barrier_wait(&all_there);
    for (int n = 0; n < THREADS; n++) pthread_join(threads[n], NULL);
}

/* Signals */

static void close_and_exit(int number) {
    likwid_markerClose();  // NOLINT(bugprone-signal-handler): the misbehaviour under test
    _exit(number == SIGALRM ? 0 : 3);
}

static void closing_in_a_handler(void) {
    region("before", 100);
    signal(SIGALRM, close_and_exit);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 500 + getpid() % 97 * 50}}, NULL);
    for (unsigned call = 0;; call++) {
        char tag[16];
        snprintf(tag, sizeof tag, "r%u", call % 50);
        region(tag, 1);
    }
}

static void workers_closing_in_handlers(void) {
    for (int worker = 0; worker < 4; worker++)
        if (fork() == 0) closing_in_a_handler();
    while (wait(NULL) > 0) continue;
}

static void tick(int number) { (void)number; }

static void under_a_timer(void) {
    region("r", 100);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
    fputs("ready\n", stderr);
    while (getchar() == EOF) clearerr(stdin);
    fprintf(stderr, "Start gave %d\n", likwid_markerStartRegion("r"));
    _exit(0);
}

/* Affinity */

static int width(void) {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask);
}

static void* print_width(void* who) {
    fprintf(stderr, "%s: %d\n", (const char*)who, width());
    return NULL;
}

/* What the kernel says, which no library can change. */
static void print_kernels_mask(const char* who) {
    char line[256];
    FILE* status = fopen("/proc/thread-self/status", "r");
    while (fgets(line, sizeof line, status) != NULL)
        if (strncmp(line, "Cpus_allowed_list", 17) == 0) fprintf(stderr, "%s held: %d\n", who, !strpbrk(line, "-,"));
    fclose(status);
}

static void creating_inside(const char* self) {
    pthread_t thread;
    pid_t child;
    likwid_markerStartRegion("r");
    print_width("itself");
    pthread_create(&thread, NULL, print_width, "thread");
    pthread_join(thread, NULL);
    if (fork() == 0) print_width("child"), _exit(0);
    wait(NULL);
    posix_spawn(&child, self, NULL, NULL, (char*[]){(char*)self, "width", NULL}, environ);
    wait(NULL);
    print_kernels_mask("inside");
    work(100);
    likwid_markerStopRegion("r");
    print_kernels_mask("after");
}

static void replaced_inside(char* self, const char* form) {
    char* words[] = {self, "width", NULL};
    likwid_markerStartRegion("r");
    if (strcmp(form, "execv") == 0) execv(self, words);
    if (strcmp(form, "execvp") == 0) execvp(self, words);
    if (strcmp(form, "execl") == 0) execl(self, self, "width", (char*)NULL);
    if (strcmp(form, "execlp") == 0) execlp(self, self, "width", (char*)NULL);
    if (strcmp(form, "execle") == 0) execle(self, self, "width", (char*)NULL, environ);
    if (strcmp(form, "fexecve") == 0) fexecve(open(self, O_RDONLY), words, environ);
}

static void moving_inside(void) {
    likwid_markerStartRegion("r");
    for (int cpu = 0; cpu < 4; cpu++) {
        cpu_set_t mask = {0};
        CPU_SET(cpu, &mask);
        sched_setaffinity(0, sizeof mask, &mask);
        work(100 * (uint64_t)(cpu + 1));
    }
    likwid_markerStopRegion("r");
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*run)(void);
    } programs[] = {{"recursion", recursion},
                    {"left-open", left_open},
                    {"across-a-switch", across_a_switch},
                    {"warm-up", warm_up},
                    {"around-a-team", around_a_team},
                    {"around-a-team-on-all", around_a_team_on_all},
                    {"many-threads", many_threads},
                    {"closing-in-a-handler", closing_in_a_handler},
                    {"workers-closing-in-handlers", workers_closing_in_handlers},
                    {"under-a-timer", under_a_timer},
                    {"moving-inside", moving_inside}};
    if (count < 2) return 2;
    if (strcmp(words[1], "width") == 0) return print_width("program"), 0;
    likwid_markerInit();
    for (size_t n = 0; n < sizeof programs / sizeof *programs; n++)
        if (strcmp(words[1], programs[n].name) == 0) programs[n].run();
    if (strcmp(words[1], "creating-inside") == 0) creating_inside(words[0]);
    if (strcmp(words[1], "replaced-inside") == 0) replaced_inside(words[0], words[2]);
    if (strcmp(words[1], "reusing-descriptors") == 0) reusing_descriptors(words[2]);
    likwid_markerClose();
    return 0;
}
