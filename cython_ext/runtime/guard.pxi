# Holds a setting of the process for as long as a thread computes.

from threading import get_ident


cdef class ThreadGuard:
    """Calls `take` as a thread enters its outermost `with` block, and `give_back` as it leaves.

    It is compiled because Ctrl-C can stop a Python `__exit__` before its first line. Both callables may be cut short,
    so `give_back` must be safe to repeat.
    """

    cdef readonly dict depths  # how many `with` blocks each thread is in
    cdef object take, give_back

    def __init__(self, take, give_back):
        self.take = take
        self.give_back = give_back
        self.depths = {}

    def __enter__(self):
        thread = get_ident()
        depth = self.depths.get(thread, 0) + 1
        self.depths[thread] = depth
        try:
            if depth == 1:
                self.take()
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def __exit__(self, _kind, error, _traceback):
        thread = get_ident()
        depth = self.depths.pop(thread) - 1
        if depth > 0:
            self.depths[thread] = depth
            return
        try:
            self.give_back(error)
        except BaseException:
            self.give_back(None)  # finish what was cut short
            raise
