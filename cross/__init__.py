"""Builds for other machines, from Debian's archive and without installing into this one."""
