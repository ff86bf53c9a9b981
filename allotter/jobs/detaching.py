"""Going on in the background, once it is known that the start has gone well."""

import os
from collections.abc import Callable
from contextlib import suppress


def detach(output: int, announcement: Callable[[int], object]) -> Callable[[], None]:
    """Returns only in a child, which shares our stderr until it calls what is returned.

    From then on it writes to the descriptor `output`, and we print the announcement of its pid and
    exit. If it ends first, we exit as it did.
    """
    hear_end, tell_end = os.pipe()
    if pid := os.fork():
        os.close(tell_end)
        if not os.read(hear_end, 1):
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            os._exit(code if code >= 0 else 128 - code)
        print(announcement(pid), flush=True)
        os._exit(0)

    def let_go() -> None:
        for target, source in ((1, output), (2, output), (0, os.open(os.devnull, os.O_RDONLY))):
            os.dup2(source, target)
        with suppress(BrokenPipeError):
            os.write(tell_end, b"!")

    os.setsid()
    return let_go
