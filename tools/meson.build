# Each folder adds its sources, and any library that only it needs.
subdir('symbols')
tools_needs = [protocol, symbols, dependency('jansson', version: '>= 2.13')]
tools_sources = []
subdir('analysis')
subdir('cli')
subdir('client')
subdir('engine')
subdir('flame')
subdir('export')
subdir('exporter')
subdir('formats')
subdir('http')
subdir('import')
subdir('model')
subdir('perf_data')
subdir('ui')
subdir('views')
subdir('why')
subdir('web')

tools_library = static_library('gvtools', tools_sources, dependencies: tools_needs)
tools = declare_dependency(link_with: tools_library, dependencies: tools_needs)
tools_main = files('cli/main.c')
