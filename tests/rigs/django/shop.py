"""A whole Django site: allauth's sign-in and TOTP, and a refund form behind the CSRF check.

Run as `python shop.py FOLDER PORT`. The paths under /rig/ are for the test, not for a browser.
"""

import json
import secrets
import sys
from pathlib import Path

import django
from django.conf import settings

FOLDER, PORT = Path(sys.argv[1]), int(sys.argv[2])

settings.configure(
    SECRET_KEY=secrets.token_hex(32),
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": FOLDER / "shop.db",
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30},
        }
    },
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.humanize",
        "django.contrib.messages",
        "django.contrib.sessions",
        "allauth",
        "allauth.account",
        "allauth.mfa",
    ],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "allauth.account.middleware.AccountMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
    AUTHENTICATION_BACKENDS=["allauth.account.auth_backends.AuthenticationBackend"],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    LOGIN_REDIRECT_URL="/",
    ACCOUNT_EMAIL_VERIFICATION="none",
    ACCOUNT_RATE_LIMITS=False,
    MFA_TOTP_TOLERANCE=1,
)
django.setup()

# Models can be imported only once Django is set up.
# ruff: noqa: E402
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template import RequestContext, Template
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

HOME = """<!doctype html><title>Shop</title>
<h1>Signed in as {{ user.username }}</h1><a href="/orders/1/refund">Order 1</a>"""
REFUND = """<!doctype html><title>Refund</title><h1>Refund order {{ order }}</h1>
<form method="post">{% csrf_token %}
<label>Amount <input name="amount" id="amount"></label> <button>Refund</button></form>"""

refunds = []


def render(request, template, **values):
    return HttpResponse(Template(template).render(RequestContext(request, values)))


@login_required
def home(request):
    return render(request, HOME)


@login_required
def refund(request, order):
    if request.method != "POST":
        return render(request, REFUND, order=order)
    refunds.append({"order": order, "amount": request.POST["amount"], "by": request.user.username})
    return redirect("/")


@csrf_exempt
def new_user(request):
    wanted = json.loads(request.body)
    user = User.objects.create_user(wanted["name"], password=wanted["password"])
    secret = None
    if wanted["totp"]:
        secret = generate_totp_secret()
        TOTP.activate(user, secret)
    return JsonResponse({"secret": secret})


@csrf_exempt
def end_sessions(request):
    Session.objects.all().delete()
    return JsonResponse({})


urlpatterns = [
    path("", home),
    path("orders/<int:order>/refund", refund),
    path("accounts/", include("allauth.urls")),
    path("rig/users", new_user),
    path("rig/end-sessions", end_sessions),
    path("rig/refunds", lambda request: JsonResponse(refunds, safe=False)),
]

call_command("migrate", verbosity=0)
call_command("runserver", f"127.0.0.1:{PORT}", use_reloader=False, skip_checks=True)
