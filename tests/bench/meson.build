executable('replay', 'replay.c', dependencies: [daemon, tools])
executable('floor', 'floor.c', dependencies: daemon)
