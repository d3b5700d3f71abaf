# A build of 24 short steps, each of which tells when it ended.
STEPS := $(shell seq 24)

all: $(STEPS)

$(STEPS):
	@head -c 300000 /dev/zero | sha256sum >$@.sum
	@echo step $$(plant now)
