tools_sources += files('page.c')
