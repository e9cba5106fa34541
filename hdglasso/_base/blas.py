"""Holds BLAS at one thread while a fit runs: its own threads would change bits and fight ours."""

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
SLACK = 2**22  # for what the interpreter maps meanwhile


@dataclass(eq=False)
class ThreadCount:
    """One library's setting. `per_thread` is None until an experiment has told."""

    read: Callable[[], int]
    write: Callable[[int], Any]
    per_thread: bool | None = None

    def find_scope(self, count: int) -> None:
        """Whether another thread's limit leaves this thread's `count`, which is not 1, as it is."""
        try:
            with ThreadPoolExecutor(1) as other_thread:
                other_thread.submit(self.write, 1).result()
            self.per_thread = self.read() == count
        finally:
            self.write(count)


def _thread_count(library: Any) -> ThreadCount:
    functions = library.dynlib
    if library.internal_api == "mkl":
        swap = functions.MKL_Set_Num_Threads_Local

        def read_own_setting() -> int:
            """0 if the thread follows the global one, as it must do again afterwards."""
            swap(setting := swap(0))
            return setting

        return ThreadCount(read_own_setting, swap, True)
    if library.internal_api == "openblas":
        if library.threading_layer == "openmp" and hasattr(functions, "omp_set_num_threads"):
            return ThreadCount(functions.omp_get_max_threads, functions.omp_set_num_threads)
        # threadpoolctl 3.8 ignores all threads but the first that set a limit, and a fit may start or end on any.
        for name in library.check_symbols:
            if hasattr(functions, name):
                return ThreadCount(functions[name], functions[name.replace("_get_", "_set_")], False)
    return ThreadCount(library.get_num_threads, library.set_num_threads)


class _Buffers:
    """OpenBLAS's work space: one buffer for each call in progress, mapped on first need and then kept.

    If it cannot map one, it retries for ever, deaf to Ctrl-C, or ends the process. So they are mapped beforehand.
    """

    def __init__(self, library: Any) -> None:
        self.size, self._count = 2**25 if library.prefix == "libscipy_openblas" else 2**27, 0
        self._claim, self._release = library.dynlib["blas_memory_alloc"], library.dynlib["blas_memory_free"]
        self._claim.restype, self._release.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    def provide(self, count: int, *, in_use: int) -> None:
        """Claiming `count` at once maps them. Those that are `in_use` by other threads may add to that."""
        if count <= self._count:
            return
        needed, free = (count - self._count + min(in_use, self._count)) * self.size, system.free_address_space()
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
        self._saved: dict[int, dict[ThreadCount, int]] = {}
        self._users: set[int] = set()
        self._delegates = threading.local()
        self._lock = threading.RLock()
        self.guard = _ext.ThreadGuard(self._take, self._give_back)

    def make_room(self, more_threads: int) -> None:
        """Under a limit on address space, see to it that so many more threads can call BLAS. Hold the guard."""
        with self._lock:
            others = len(self.guard.depths) - 1
            for buffers in self._buffers:
                buffers.provide(others + 1 + more_threads, in_use=others)

    def run_for_holder(self, function: Callable[..., Any], *args: Any) -> Any:
        """Work for a thread that holds the guard. If Ctrl-C sends that one on, its settings return at once."""
        self._delegates.active = True
        try:
            with self.guard:
                return function(*args)
        finally:
            self._delegates.active = False

    def _take(self) -> None:
        thread, delegate = threading.get_ident(), getattr(self._delegates, "active", False)
        with self._lock:
            if not delegate:
                self._users.add(thread)
            for setting in self._counts:
                if (count := setting.read()) == 1:
                    continue
                if setting.per_thread is None:
                    setting.find_scope(count)
                if setting.per_thread or not delegate:
                    self._saved.setdefault(thread if setting.per_thread else WHOLE_PROCESS, {})[setting] = count
                    setting.write(1)
            # Last, because after a fork a write restarts OpenBLAS's own threads, which take the spare buffers.
            if not delegate and system.free_address_space() is not None:
                self.make_room(0)

    def _restore(self, owner: int) -> None:
        for setting, count in self._saved.get(owner, {}).items():
            setting.write(count)
        self._saved.pop(owner, None)

    def _give_back(self, error: BaseException | None) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._restore(thread)
            self._users.discard(thread)
            if not self._users:
                self._restore(WHOLE_PROCESS)
        if isinstance(error, MemoryError) and not isinstance(error, MemoryLimitError):
            raise MemoryLimitError(f"memory ran out: {error}" if str(error) else "memory ran out") from error

    def forget_other_threads(self) -> None:
        """A forked child has only the thread that forked."""
        self._lock, thread = threading.RLock(), threading.get_ident()
        for gone in self.guard.depths.keys() - {thread}:
            del self.guard.depths[gone]
            self._saved.pop(gone, None)
        self._users &= {thread}
        if not self._users:
            self._restore(WHOLE_PROCESS)


blas = BlasLibraries(ThreadpoolController().select(user_api="blas").lib_controllers)
system.after_fork(blas.forget_other_threads)
