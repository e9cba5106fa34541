# Scratch memory. Each job lays out its own, for its own sizes, in a `Memory` that it keeps.
#
# Arrays of a known size are taken with the GIL, and start as zeros. What must grow inside a kernel is a `Buffer`.
# Nothing is freed singly, so an error or Ctrl-C can leak nothing. No two arrays share a cache line, so threads that
# write to their own do not slow each other.

cdef struct Buffer:
    void* memory
    size_t capacity


cdef inline void* on_cache_line(void* memory) noexcept nogil:
    """The first address from this one on at which a cache line begins."""
    return <void*>((<size_t>memory + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


cdef void* reserve(Buffer* buffer, size_t size) noexcept nogil:
    """At least `size` bytes on a cache line, contents undefined; NULL if memory has run out."""
    if size + CACHE_LINE > buffer.capacity:
        free(buffer.memory)
        buffer.capacity = size + size // 4 + CACHE_LINE  # a quarter more, so that slow growth seldom allocates
        buffer.memory = realloc(NULL, buffer.capacity)
        if buffer.memory == NULL:
            buffer.capacity = 0
    return on_cache_line(buffer.memory)


# The head of each piece of a `Memory`, which links them all. An array follows it directly.
cdef struct Allocation:
    Allocation* earlier
    Buffer buffer


cdef class Memory:
    """Frees all that it gave out when it is itself dropped."""

    cdef Allocation* latest

    cdef Allocation* allocate(self, size_t size) except NULL:
        cdef Allocation* fresh = <Allocation*>calloc(1, sizeof(Allocation) + size)
        if fresh == NULL:
            raise MemoryError()
        fresh.earlier = self.latest
        self.latest = fresh
        return fresh

    cdef void* zeros(self, Py_ssize_t count, size_t item) except NULL:
        """An array on cache lines of its own, with room for vector loops to run on to the end of the last."""
        cdef size_t whole_lines = round_up(count * item + 1, CACHE_LINE)
        cdef Allocation* head = self.allocate(whole_lines + CACHE_LINE)
        return on_cache_line(head + 1)

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*>self.zeros(count, sizeof(double))

    cdef int* ints(self, Py_ssize_t count) except NULL:
        return <int*>self.zeros(count, sizeof(int))

    cdef Buffer* buffer(self) except NULL:
        """Memory that a kernel can grow without the GIL."""
        return &self.allocate(0).buffer

    def __dealloc__(self):
        cdef Allocation* earlier
        while self.latest != NULL:
            earlier = self.latest.earlier
            free(self.latest.buffer.memory)
            free(self.latest)
            self.latest = earlier


cdef extern from "Python.h":
    int PyObject_GetBuffer(object, Py_buffer*, int) except -1
    void PyBuffer_Release(Py_buffer*)
    int PyBUF_C_CONTIGUOUS


cdef void* address(array) except? NULL:
    """The memory of a C-contiguous array that the caller keeps alive; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* memory = view.buf
    PyBuffer_Release(&view)
    return memory
