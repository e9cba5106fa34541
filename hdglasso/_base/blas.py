"""Holds BLAS at one thread while a fit runs: its own threads would change bits and fight ours.

A thread enters `blas.guard`, which may be nested. On its outermost entry, each library's thread count is saved and set
to 1. Some libraries keep that count for each thread, and get it back when that thread leaves. Others keep one for the
whole process, and get it back when the last user leaves.

Under a limit on address space, the guard also maps OpenBLAS's work space in advance; see `_Buffers`.
"""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from threadpoolctl import ThreadpoolController

from hdglasso import _ext
from hdglasso._base import system
from hdglasso._base.errors import MemoryLimitError, lack_of_memory

WHOLE_PROCESS = 0  # in place of a thread's identifier
SLACK = 2**22  # bytes of address space that are left for what the interpreter maps meanwhile
# The bytes in one buffer of OpenBLAS's work space: in the builds that NumPy's and SciPy's wheels carry, and in others.
BUFFER_IN_WHEELS = 2**25
BUFFER_ELSEWHERE = 2**27


@dataclass(eq=False)
class ThreadCount:
    """One library's setting. `per_thread` is None until an experiment has told."""

    read: Callable[[], int]
    write: Callable[[int], Any]
    per_thread: bool | None = None

    def find_scope(self, count: int) -> None:
        """Set `per_thread`, by testing whether a limit in another thread changes this one's `count`, which is not 1."""
        try:
            with ThreadPoolExecutor(1) as other_thread:
                other_thread.submit(self.write, 1).result()
            self.per_thread = self.read() == count
        finally:
            self.write(count)


def _thread_count(library: Any) -> ThreadCount:
    """How to read and write the thread count of a library that threadpoolctl found."""
    functions = library.dynlib
    if library.internal_api == "mkl":
        swap = functions.MKL_Set_Num_Threads_Local

        def read_own_setting() -> int:
            """This thread's own count, or 0 if it follows the global one, as it must do again afterwards."""
            setting = swap(0)  # MKL tells the setting only in exchange for a new one
            swap(setting)
            return setting

        return ThreadCount(read=read_own_setting, write=swap, per_thread=True)
    if library.internal_api == "openblas":
        if library.threading_layer == "openmp" and hasattr(functions, "omp_set_num_threads"):
            return ThreadCount(read=functions.omp_get_max_threads, write=functions.omp_set_num_threads)
        # threadpoolctl 3.8 ignores all threads but the first that set a limit, and a fit may start or end on any.
        for name in library.check_symbols:
            if hasattr(functions, name):
                return ThreadCount(
                    read=functions[name], write=functions[name.replace("_get_", "_set_")], per_thread=False
                )
    return ThreadCount(read=library.get_num_threads, write=library.set_num_threads)


class _Buffers:
    """OpenBLAS's work space: one buffer for each call in progress, mapped on first need and then kept.

    If it cannot map one, it retries for ever, deaf to Ctrl-C, or ends the process. So they are mapped beforehand.
    """

    def __init__(self, library: Any) -> None:
        self.size = BUFFER_IN_WHEELS if library.prefix == "libscipy_openblas" else BUFFER_ELSEWHERE
        self._count = 0  # of the buffers that are known to be mapped
        self._claim = library.dynlib["blas_memory_alloc"]
        self._claim.restype = ctypes.c_void_p
        self._release = library.dynlib["blas_memory_free"]
        self._release.argtypes = [ctypes.c_void_p]

    def provide(self, count: int, *, in_use: int) -> None:
        """See that `count` buffers are mapped, by claiming them all at once and releasing them.

        Those that are `in_use` by other threads cannot be claimed, so as many more may get mapped.
        """
        if count <= self._count:
            return
        n_new = count - self._count + min(in_use, self._count)
        needed = n_new * self.size
        free = system.free_address_space()
        if free is not None and needed + SLACK > free:
            raise lack_of_memory("the work space of BLAS", needed + SLACK, free)
        claimed = []
        try:
            for _ in range(count):
                claimed.append(self._claim(0))
        finally:
            for buffer in claimed:
                self._release(buffer)
        self._count = count


class BlasLibraries:
    """The loaded libraries, and the threads that are using them."""

    def __init__(self, libraries: list[Any]) -> None:
        self._counts = [_thread_count(library) for library in libraries]
        self._buffers = [_Buffers(library) for library in libraries if hasattr(library.dynlib, "blas_memory_alloc")]
        self.bytes_per_thread = sum(buffers.size for buffers in self._buffers)
        self._saved: dict[int, dict[ThreadCount, int]] = {}  # the counts to restore, by thread or WHOLE_PROCESS
        self._users: set[int] = set()  # the threads that hold the guard on their own account
        self._delegates = threading.local()  # whether this thread is within `run_for_holder`
        self._lock = threading.RLock()
        self.guard = _ext.ThreadGuard(self._take, self._give_back)

    def make_room(self, more_threads: int) -> None:
        """Map the work space for so many more threads to call BLAS. The caller must hold the guard."""
        with self._lock:
            others = len(self.guard.depths) - 1
            for buffers in self._buffers:
                buffers.provide(others + 1 + more_threads, in_use=others)

    def run_for_holder(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function on behalf of another thread that holds the guard.

        This thread does not count as a user. So if Ctrl-C makes the holder leave, the process gets its settings back
        at once, though the function is still running.
        """
        self._delegates.active = True
        try:
            with self.guard:
                return function(*args)
        finally:
            self._delegates.active = False

    def _take(self) -> None:
        """Called when a thread first enters the guard."""
        thread = threading.get_ident()
        delegate = getattr(self._delegates, "active", False)
        with self._lock:
            if not delegate:
                self._users.add(thread)
            for setting in self._counts:
                count = setting.read()
                if count == 1:
                    continue
                if setting.per_thread is None:
                    setting.find_scope(count)
                if setting.per_thread or not delegate:
                    owner = thread if setting.per_thread else WHOLE_PROCESS
                    self._saved.setdefault(owner, {})[setting] = count
                    setting.write(1)
            # Last, because after a fork a write restarts OpenBLAS's own threads, which take the spare buffers.
            if not delegate and system.free_address_space() is not None:
                self.make_room(0)

    def _restore(self, owner: int) -> None:
        for setting, count in self._saved.get(owner, {}).items():
            setting.write(count)
        self._saved.pop(owner, None)

    def _give_back(self, error: BaseException | None) -> None:
        """Called when a thread last leaves the guard, with the error that made it leave, if any."""
        thread = threading.get_ident()
        with self._lock:
            self._restore(thread)
            self._users.discard(thread)
            if not self._users:
                self._restore(WHOLE_PROCESS)
        if isinstance(error, MemoryError) and not isinstance(error, MemoryLimitError):
            raise MemoryLimitError(f"memory ran out: {error}" if str(error) else "memory ran out") from error

    def forget_other_threads(self) -> None:
        """Drop the state of the other threads in a forked child, which has only the thread that forked."""
        self._lock = threading.RLock()  # one of them may have held the old one
        thread = threading.get_ident()
        for gone in self.guard.depths.keys() - {thread}:
            del self.guard.depths[gone]
            self._saved.pop(gone, None)
        self._users &= {thread}
        if not self._users:
            self._restore(WHOLE_PROCESS)


blas = BlasLibraries(ThreadpoolController().select(user_api="blas").lib_controllers)
system.after_fork(blas.forget_other_threads)
