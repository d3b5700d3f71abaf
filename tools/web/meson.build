# Each page becomes `const char gv_NAME_page[]`: one HTML document, made of page.html and page.ts
# in its folder. Without Node.js it is empty, and the command that needs it says so.
pages = {
  'ui': '../ui/page',
  'flame': '../flame',
}

node = find_program('node', 'nodejs', native: true, required: false)
npm = find_program('npm', native: true, required: false)
if node.found() and npm.found()
  node_modules = custom_target(
    'node_modules',
    input: ['../../package.json', '../../package-lock.json'],
    output: 'installed',
    command: [find_program('install.sh'), npm, '@INPUT@', '@OUTPUT@'],
  )
else
  warning('no Node.js and npm: gavial will lack its GUI and its flame graph page')
endif

foreach name, folder : pages
  if node.found() and npm.found()
    tools_sources += custom_target(
      name + '_page',
      input: [folder / 'page.html', folder / 'page.ts'],
      output: name + '_page.c',
      depfile: name + '_page.d',
      depends: node_modules,
      command: [node, files('bundle.mjs'), '@OUTDIR@', name, '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
    )
  else
    tools_sources += configure_file(
      input: 'no_page.c.in',
      output: name + '_page.c',
      configuration: {'NAME': name},
    )
  endif
endforeach
