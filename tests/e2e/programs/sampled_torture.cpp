/* Does what unwinders and signal handlers fear, while it is sampled as fast as can be. Timers fire
 * only at the kernel's ticks, so each thread also has a faster one send it sampling's signal.
 *
 * Usage: sampled_torture CPU_SECONDS PLUGIN PLUGIN, with the settings in the environment. */
#include <timeline.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define APART extern "C" __attribute__((noinline))

static std::atomic<bool> done;
static TimelineStream *stream;
static char **plugins;

static void require(bool condition, const char *what) {
    if (!condition) {
        std::fprintf(stderr, "not so: %s\n", what);
        std::abort();
    }
}

static void spin(int rounds) {
    for (volatile int i = 0; i < rounds; i++) {
    }
}

APART void allocate() {
    void *volatile blocks[64];
    for (size_t i = 0; i < 64; i++)
        blocks[i] = std::malloc(2000 + 3000 * i);
    for (void *block : blocks)
        std::free(block);
}

APART void load_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    require(plugin, "the plugin loads");
    reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
    dlclose(plugin);
}

APART void load_first() {
    load_plugin(plugins[0]);
    spin(1);
}

APART void load_second() {
    load_plugin(plugins[1]);
    spin(2);
}

static void load() {
    load_first();
    load_second();
}

APART void jump_from(int depth, std::jmp_buf *place) {
    if (depth == 0 && place)
        std::longjmp(*place, 1);
    if (depth != 0)
        jump_from(depth - 1, place);
    spin(1);
}

APART void jump() {
    std::jmp_buf place;
    if (setjmp(place) == 0)
        jump_from(3, &place);
}

APART void throw_from(int depth) {
    std::string owned(100, 'x');
    if (depth == 0)
        throw std::runtime_error(owned);
    if (depth > 0)
        throw_from(depth - 1);
}

APART void throw_and_catch() {
    try {
        throw_from(3);
    } catch (const std::exception &) {
        spin(1);
    }
}

APART void fork_and_wait() {
    static int forks;
    pid_t child = fork();
    if (child == 0) {
        allocate();
        load();
        spin(forks % 16 == 0 ? 20000000 : 1);
        if (forks % 2 == 0)
            execlp("true", "true", nullptr);
        _exit(0);
    }
    forks++;
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child exits normally");
}

APART void churn() {
    std::thread([] {
        TIMELINE_SCOPE(stream, "Brief");
        spin(100000);
    }).join();
}

APART void record() {
    TIMELINE_SCOPE(stream, "Outer");
    TIMELINE_INSTANT(stream, "Inner");
    spin(100);
}

/* A green thread, with room for the kernel's frame and little else. */
APART void use_small_stack() {
    static size_t page = sysconf(_SC_PAGESIZE), size = sysconf(_SC_MINSIGSTKSZ) + 2048;
    static char *pages = static_cast<char *>(
        mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(mprotect(pages, page, PROT_NONE) == 0, "the stack has a guard");
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = {pages + page, 0, size};
    there.uc_link = &here;
    void (*work)() = [] { spin(10000); };
    makecontext(&there, work, 0);
    swapcontext(&here, &there);
}

/* Code with no unwind tables, whose frame pointer leads nowhere. */
#ifdef __x86_64__
extern "C" void mislead();
__asm__(".text; .type mislead, @function; mislead: push %rbp; lea 0x4000(%rsp), %rbp\n"
        "mov $100000, %eax; 1: xor $0x10000000, %rbp; dec %eax; jnz 1b; pop %rbp; ret\n"
        ".size mislead, . - mislead");
#else
static void mislead() {}
#endif

static timer_t interrupt_often() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGURG;
    event._sigev_un._tid = gettid();
    itimerspec often{{0, 200000}, {0, 200000}};
    timer_t timer;
    require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
                timer_settime(timer, 0, &often, nullptr) == 0,
            "the timer starts");
    return timer;
}

int main(int, char **arguments) {
    plugins = arguments + 2;
    require(timeline_configure_from_environment(nullptr) == TIMELINE_OK, timeline_last_error());
    TimelineIsolate *isolate = timeline_isolate_create("tortured", nullptr);
    stream = timeline_builtin_stream(isolate, TIMELINE_STREAM_API);
    std::vector<std::thread> threads;
    /* A child can call dlopen only if no other thread was in it, so one thread does both. */
    void (*load_and_fork)() = [] {
        for (int i = 0; i < 20; i++)
            load();
        fork_and_wait();
    };
    for (void (*work)() : {allocate, allocate, load_and_fork, jump, throw_and_catch, churn, record,
                           use_small_stack, mislead})
        threads.emplace_back([=] {
            timeline_set_running({isolate, nullptr, nullptr});
            timer_t timer = interrupt_often();
            while (!done)
                work();
            timer_delete(timer);
        });
    while (std::clock() < std::atof(arguments[1]) * CLOCKS_PER_SEC) {
        timeline_set_streams(isolate, "API");
        timeline_set_streams(isolate, "API,Samples");
        usleep(50000);
        timeline_trace_free(timeline_snapshot(isolate, nullptr));
    }
    done = true;
    for (std::thread &thread : threads)
        thread.join();
    timeline_isolate_release(isolate);
}
