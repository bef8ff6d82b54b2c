# Real sites for tests/rigs/. Gitea has a password, TOTP and things that can be deleted. Django has
# allauth's sign-in and TOTP, and a form behind its CSRF check.
.PHONY: gitea django
setup-rigs: gitea django

gitea:
	@$(INSTALL) conda $@ gitea=1.25

django: python
	@$(INSTALL) pip $@ tests/rigs/django/requirements.txt
