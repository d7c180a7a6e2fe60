/* What starting a server does, and does not do, to its host. */
#include "runtime/service/server/access.h"
#include "tests/service/calls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <libwebsockets.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 256
};

static uint16_t port_of(const TimelineService *service) {
    return (uint16_t)strtoul(strrchr(timeline_service_uri(service), ':') + 1, NULL, 10);
}

static void connect_socket(int fd, const TimelineService *service) {
    struct sockaddr_in address = {AF_INET, htons(port_of(service)), {htonl(INADDR_LOOPBACK)}, {0}};
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
}

static int dial(const TimelineService *service) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    connect_socket(fd, service);
    return fd;
}

static void assert_served(int fd, const TimelineService *service) {
    char response[16] = "";
    const char *path = strchr(strrchr(timeline_service_uri(service), ':'), '/');
    ck_assert_int_gt(dprintf(fd, "GET %sgetVersion HTTP/1.1\r\nHost: localhost\r\n\r\n", path), 0);
    ck_assert_int_eq(recv(fd, response, 12, MSG_WAITALL), 12);
    ck_assert_str_eq(response, "HTTP/1.1 200");
    close(fd);
}

static size_t count_descriptors(int flags) {
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) == flags;
    return count;
}

static void on_signal(int number) {
    (void)number;
}

TEST(signals_stderr_and_descriptors_are_left_as_they_were) {
    struct sigaction action = {.sa_handler = on_signal};
    ck_assert_int_eq(sigaction(SIGPIPE, &action, NULL), 0);
    ck_assert_int_eq(dup2(creat("stderr", 0600), STDERR_FILENO), STDERR_FILENO);
    size_t inherited = count_descriptors(0);
    size_t private = count_descriptors(FD_CLOEXEC);
    for (int round = 0; round < 5; round++) {
        TimelineService *service = timeline_service_start(NULL);
        int idle = dial(service);
        assert_served(dial(service), service);
        ck_assert_uint_eq(count_descriptors(0), inherited);
        ck_assert_int_eq(sigaction(SIGPIPE, NULL, &action), 0);
        ck_assert(action.sa_handler == on_signal);
        timeline_service_stop(service);
        close(idle);
        ck_assert_uint_eq(count_descriptors(FD_CLOEXEC), private);
    }
    ck_assert(lwsl_visible(LLL_ERR));
    struct stat printed_file;
    ck_assert_int_eq(stat("stderr", &printed_file), 0);
    ck_assert_int_eq(printed_file.st_size, 0);
}
END_TEST

TEST(the_hosts_libwebsockets_logs_while_no_client_is_connected) {
    TimelineService *service = timeline_service_start(NULL);
    ck_assert(lwsl_visible(LLL_ERR));
    lws_set_log_level(LLL_INFO, NULL);
    assert_served(dial(service), service);
    timeline_service_stop(service);
    ck_assert(lwsl_visible(LLL_INFO) && !lwsl_visible(LLL_ERR));
}
END_TEST

TEST(the_services_thread_takes_no_signal) {
    TimelineService *service = timeline_service_start(NULL);
    assert_served(dial(service), service);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
    ck_assert_int_eq(kill(getpid(), SIGUSR1), 0); /* fatal, if that thread could take it */
    assert_served(dial(service), service);
    ck_assert_int_eq(sigwaitinfo(&signals, NULL), SIGUSR1);
    timeline_service_stop(service);
}
END_TEST

TEST(a_forked_child_neither_harms_nor_holds_the_parents_sockets) {
    TimelineService *service = timeline_service_start(NULL);
    TimelineTenant *tenant = timeline_tenant_add(service, start_isolate("main", 0));
    int early = dial(service);
    assert_served(dial(service), service);
    int gate[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, gate), 0);
    char byte = 0;
    pid_t child = fork();
    if (child == 0) {
        bool refused = !timeline_tenant_add(service, timeline_isolate_create("child", NULL));
        timeline_tenant_remove(tenant);
        timeline_service_stop(service);
        _exit(write(gate[1], "", 1) == 1 && read(gate[1], &byte, 1) == 1 && refused ? 0 : 1);
    }
    ck_assert_int_eq(read(gate[0], &byte, 1), 1);
    assert_served(early, service);
    uint16_t port = port_of(service);
    timeline_service_stop(service);
    service = timeline_service_start(&(TimelineServiceOptions){.port = port});
    ck_assert_msg(service, "%s", timeline_last_error());
    timeline_service_stop(service);
    int status = -1;
    ck_assert_int_eq(write(gate[0], "", 1), 1);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

TEST(a_client_that_came_while_descriptors_ran_out_is_served_later) {
    TimelineService *service = timeline_service_start(NULL);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fd, limit.rlim_max}), 0);
    connect_socket(fd, service);
    usleep(50000);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_served(fd, service);
    timeline_service_stop(service);
}
END_TEST

static void assert_no_start(TimelineServiceOptions options, const char *words) {
    ck_assert_ptr_null(timeline_service_start(&options));
    test_assert_error_has(words);
}

TEST(a_failed_start_says_why) {
    TimelineService *service =
        timeline_service_start(&(TimelineServiceOptions){.token = "our-own_token="});
    ck_assert_ptr_nonnull(strstr(timeline_service_uri(service), "/our-own_token=/"));
    assert_no_start((TimelineServiceOptions){.port = port_of(service)}, "in use");
    assert_no_start((TimelineServiceOptions){.token = "short"}, "token");
    assert_no_start((TimelineServiceOptions){.token = "with/a/slash"}, "token");
    assert_no_start((TimelineServiceOptions){.address = "localhost"}, "numeric");
    assert_no_start((TimelineServiceOptions){.max_connections = 4097}, "4096");
    timeline_service_stop(service);
    timeline_service_stop(NULL);
    ck_assert_str_eq(timeline_service_uri(NULL), "");
    ck_assert_ptr_null(timeline_tenant_add(NULL, start_isolate("main", 0)));
    ck_assert_ptr_null(timeline_client_open(timeline_service_rpc(NULL), NULL));
}
END_TEST

TEST(off_loopback_a_host_may_be_numeric_but_not_a_name) {
    const Access access = {.loopback_only = false};
    ck_assert(access_check_host(&access, "192.0.2.1:80"));
    ck_assert(access_check_host(&access, "[2001:db8::1]"));
    ck_assert(!access_check_host(&access, "example.test:80"));
    ck_assert(access_check_origin("http://192.0.2.1:80", "192.0.2.1:80"));
    ck_assert(!access_check_origin("http://192.0.2.1:81", "192.0.2.1:80"));
}
END_TEST

TEST(the_shared_service_starts_and_prints_once) {
    ck_assert_int_eq(dup2(creat("stderr", 0600), STDERR_FILENO), STDERR_FILENO);
    ASSERT_OK(timeline_service_serve(0));
    ASSERT_OK(timeline_service_serve(0));
    char expected[256];
    char printed_text[512] = "";
    (void)snprintf(expected, sizeof expected, "The timeline service is listening on %s\n",
                   timeline_service_uri(timeline_service_shared()));
    ck_assert_int_gt(read(open("stderr", O_RDONLY), printed_text, sizeof printed_text - 1), 0);
    ck_assert_str_eq(printed_text, expected);
    timeline_service_stop(timeline_service_shared());
    ck_assert_ptr_null(timeline_service_shared());
}
END_TEST
