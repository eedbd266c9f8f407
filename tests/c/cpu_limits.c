// By default a context has no more threads than the process may use. An explicit count is honoured.

#include <dirent.h>
#include <sched.h>
#include <unistd.h>

#include "fixture.h"

static size_t running_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    EXPECT(tasks);
    size_t count = 0;
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void expect_threads(size_t asked, size_t least, size_t most) {
    const size_t before = running_threads();
    arcmix_context *context = open_context(asked);
    const size_t threads = arcmix_context_threads(context);
    EXPECT(least <= threads && threads <= most);
    EXPECT(running_threads() == before + threads - 1);
    arcmix_context_free(context);
    // The kernel lists a joined thread for a moment longer.
    for (int tries = 0; running_threads() != before; tries++) EXPECT(tries < 10000 && usleep(1000) == 0);
}

int main(void) {
    cpu_set_t allowed;
    EXPECT(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    expect_threads(0, 1, CPU_COUNT(&allowed));
    expect_threads(1, 1, 1);

    CPU_ZERO(&allowed);
    CPU_SET(sched_getcpu(), &allowed);
    EXPECT(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
    expect_threads(0, 1, 1);
    expect_threads(5, 5, 5);
    return 0;
}
