executable('replay', 'replay.c', dependencies: [daemon, tools])
executable('floor', 'floor.c', dependencies: daemon)
executable('many-tasks', 'many_tasks.c', dependencies: test_support)
