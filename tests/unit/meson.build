foreach name : ['codec', 'common', 'damage', 'drain', 'pmu', 'report', 'stat']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [test_support, daemon])
  test(name, program, kwargs: unit_test)
endforeach
