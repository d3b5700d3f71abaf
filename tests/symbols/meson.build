workshop = static_library('workshop', 'workshop.c', dependencies: [symbols, cmocka])
foreach name : ['kallsyms', 'names', 'profile', 'spaces', 'unwind']
  test(
    'symbols-' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: '-DPROGRAMS="@0@"'.format(meson.current_source_dir() / 'programs'),
      link_with: workshop,
      dependencies: [test_support, daemon],
    ),
    kwargs: unit_test,
  )
endforeach
