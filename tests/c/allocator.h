// Puts allow_allocation in front of every allocation that the static library makes, by the linker's --wrap.

#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include <errno.h>
#include <stddef.h>

// The program defines it. Returning 0 makes the allocation fail.
static int allow_allocation(size_t size);

#define WRAP(result, name, parameters, arguments, bytes, failure)                                            \
    result __real_##name parameters;                                                                         \
    result __wrap_##name parameters { return allow_allocation(bytes) ? __real_##name arguments : failure; }

WRAP(void *, malloc, (size_t size), (size), size, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), (count * size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), size, NULL)
WRAP(int, posix_memalign, (void **made, size_t alignment, size_t size), (made, alignment, size), size, ENOMEM)

#endif
