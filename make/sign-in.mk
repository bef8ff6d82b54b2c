# A certified OpenID provider, for tests/rigs/sign-in.test.mjs.
.PHONY: oidc-provider
setup-rigs: oidc-provider

oidc-provider:
	@$(INSTALL) npm $@ tests/rigs/npm/oidc
