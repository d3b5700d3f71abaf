executable('busy-capture', 'busy_capture.c', dependencies: test_support)
executable('scene', 'scene.c', dependencies: dependency('threads'))
executable('random-capture', 'random_capture.c', dependencies: test_support)
executable('troubled-capture', 'troubled_capture.c', dependencies: test_support)
