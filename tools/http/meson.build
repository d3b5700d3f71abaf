tools_sources += files('errand.c', 'reply.c')
