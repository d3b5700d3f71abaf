tools_needs += dependency('sqlite3', version: '>= 3.38')
tools_sources += files(
  'columns.c',
  'evidence.c',
  'functions.c',
  'lookup.c',
  'mistake.c',
  'rows.c',
  'scan.c',
  'spool.c',
  'sql.c',
  'tables.c',
  'virtual_table.c',
)
