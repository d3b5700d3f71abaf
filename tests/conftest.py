"""Gives every test the signals of a foreground job, even when the suite runs under nohup or &."""

import signal

for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        # Unlike being ignored, being caught is not passed on to children.
        signal.signal(number, lambda *_: None)
