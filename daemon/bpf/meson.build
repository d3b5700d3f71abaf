rarely_run_sources += files('assembler.c', 'btf.c', 'switch_program.c', 'switch_rings.c')
