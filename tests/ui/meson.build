executable('busy-capture', 'busy_capture.c', dependencies: test_support)
executable('scene', 'scene.c', dependencies: dependency('threads'))
