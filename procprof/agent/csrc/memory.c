/* Read this process's memory as a debugger would, so that no address can fault. */
#include "sampler.h"

#if HAS_SAMPLER
#include <sys/syscall.h>
#include <unistd.h>

/* One after another into `to`. Gives the bytes copied, which stop at the first bad page. */
size_t copy_ranges(pid_t pid, void *to, const Range *ranges, size_t count)
{
    Range local = {to, 0};
    for (size_t at = 0; at < count; at++)
        local.size += ranges[at].size;
    long copied = syscall(SYS_process_vm_readv, (long)pid, &local, 1L, ranges, count, 0L);
    return copied < 0 ? 0 : (size_t)copied;
}

bool copy_from(pid_t pid, void *to, const void *from, size_t size)
{
    return copy_ranges(pid, to, &(Range){from, size}, 1) == size;
}

void freeze(Memory *memory, const Range windows[MAX_WINDOWS])
{
    for (size_t at = 0; at < MAX_WINDOWS; at++)
        memory->windows[at] = (Range){windows[at].start, Py_MIN(windows[at].size, MAX_WINDOW_BYTES)};
    size_t left = copy_ranges(memory->pid, memory->copy, memory->windows, MAX_WINDOWS);
    for (size_t at = 0; at < MAX_WINDOWS; at++) {
        memory->windows[at].size = Py_MIN(memory->windows[at].size, left);
        left -= memory->windows[at].size;
    }
}

bool peek(const Memory *memory, void *to, const void *from, size_t size)
{
    const char *copy = memory->copy;
    for (const Range *window = memory->windows; window < memory->windows + MAX_WINDOWS; window++) {
        size_t offset = (uintptr_t)from - (uintptr_t)window->start;
        if (offset < window->size && size <= window->size - offset) {
            memcpy(to, copy + offset, size);
            return true;
        }
        copy += window->size;
    }
    return copy_from(memory->pid, to, from, size);
}

#endif
