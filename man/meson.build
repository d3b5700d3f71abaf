pages = {'gaviald.8': gaviald}
if get_option('tools')
  pages += {'gavial.1': gavial}
endif
generate = [find_program('python3', native: true), files('generate.py')]

foreach page, program : pages
  name = page.split('.')[0]
  template = configure_file(
    input: page + '.in',
    output: page + '.template',
    configuration: {'version': meson.project_version(), 'sysconfdir': sysconfdir},
  )
  witness = [program]
  if not meson.can_run_host_binaries()
    # A build of the same version for this machine has the same options.
    native = find_program(name, native: true, required: false, version: meson.project_version())
    witness = native.found() ? [native] : []
  endif
  custom_target(
    page,
    input: template,
    output: page,
    command: [generate, '@INPUT@', '@OUTPUT@', witness],
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
