# A real Gitea, for tests/rigs/: a site with a password, TOTP and things that can be deleted.
.PHONY: gitea
setup-rigs: gitea

gitea:
	@$(INSTALL) conda $@ gitea=1.25
