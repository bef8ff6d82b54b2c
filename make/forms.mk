# The widgets that sites build their forms from, for tests/rigs/, and the timing of forms.
.PHONY: form-widgets bench-forms
setup-rigs: form-widgets
bench: bench-forms

form-widgets:
	@$(INSTALL) npm $@ tests/rigs/npm/form-widgets

bench-forms: setup-test release ## Time a form beside the baseline's first picture
	$(BENCH) benches/forms.mjs $(ARGS)
