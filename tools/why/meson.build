tools_sources += files(
  'budget.c',
  'budget_file.c',
  'causes.c',
  'delay.c',
  'explain.c',
  'history.c',
  'latency.c',
  'listener.c',
  'pace.c',
  'why.c',
)
