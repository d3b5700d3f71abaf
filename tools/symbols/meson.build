symbols_needs = [
  common,
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libxxhash'),
  # Only its header: the library is loaded when a server is configured.
  dependency('libdebuginfod').partial_dependency(compile_args: true, includes: true),
  dependency('dl'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
symbols_library = static_library(
  'gvsymbols',
  files(
    'arm_code.c',
    'arm_decode.c',
    'blocking.c',
    'cfi.c',
    'elf_file.c',
    'elf_symbols.c',
    'exidx.c',
    'kernel_list.c',
    'lines.c',
    'locate.c',
    'module.c',
    'names.c',
    'problems.c',
    'registers.c',
    'rules.c',
    'spaces.c',
    'stacks.c',
    'symbols.c',
    'table.c',
    'unwind.c',
    'variables.c',
  ),
  dependencies: symbols_needs,
)
symbols = declare_dependency(link_with: symbols_library, dependencies: symbols_needs)
