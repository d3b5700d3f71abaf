foreach name : [
  'budget',
  'check',
  'codec',
  'common',
  'damage',
  'drain',
  'interned',
  'mappings',
  'mark_clock',
  'migrate',
  'noise',
  'old_kernels',
  'pmu',
  'print_format',
  'query',
  'report',
  'retention',
  'shared_rules',
  'signals',
  'stat',
  'states',
  'stuck',
  'tracks',
  'why',
]
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [test_support, daemon])
  test(name, program, kwargs: unit_test)
endforeach
