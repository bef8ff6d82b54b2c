# Firefox and WebKit, in which tests/rigs/ runs the viewer, and a display for headful browsers.
.PHONY: firefox webkit xvfb
setup-rigs: firefox webkit xvfb

firefox:
	@$(INSTALL) apt firefox-esr firefox-esr

webkit:
	@$(INSTALL) apt WebKitWebDriver webkit2gtk-driver

xvfb:
	@$(INSTALL) apt Xvfb xvfb
	@$(INSTALL) apt xauth xauth
