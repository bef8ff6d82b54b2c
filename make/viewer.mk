# Firefox and WebKit, in which tests/rigs/ runs the viewer.
.PHONY: firefox webkit
setup-rigs: firefox webkit

firefox:
	@$(INSTALL) apt firefox-esr firefox-esr

webkit:
	@$(INSTALL) apt WebKitWebDriver webkit2gtk-driver
	@$(INSTALL) apt Xvfb xvfb
