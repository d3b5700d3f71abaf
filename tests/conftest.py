"""What every suite needs: the signals of a foreground job, and the rule for repeating a test."""

import signal

from tests.support import stalls

# The suite may run under nohup or &.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        # Unlike being ignored, being caught is not passed on to children.
        signal.signal(number, lambda *_: None)


def pytest_configure(config):
    config.pluginmanager.register(stalls)
