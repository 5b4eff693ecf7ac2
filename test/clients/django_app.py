import io, sys, urllib.parse
import django
from django.conf import settings
from django.core.management import call_command

url = urllib.parse.urlparse(sys.argv[1])
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "USER": url.username,
                           "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions", "sites", "flatpages")],
    USE_TZ=True, TIME_ZONE="Europe/Paris", SECRET_KEY="test",
)
django.setup()
call_command("migrate", verbosity=0)

from django.contrib.auth.models import Group, Permission, User
from django.db import IntegrityError, transaction
from django.db.models import Count
from django.db.models.functions import TruncYear

editors = Group.objects.create(name="editors")
editors.permissions.set(Permission.objects.filter(codename__endswith="_flatpage"))
User.objects.bulk_create(User(username=f"User{i}") for i in range(30))
with transaction.atomic():
    User.objects.select_for_update().get(username__iexact="user7").groups.add(editors)
assert User.objects.get(username="User7").has_perm("flatpages.change_flatpage")
assert [row["n"] for row in User.objects.annotate(year=TruncYear("date_joined")).values("year").annotate(n=Count("id"))] == [30]
assert sum(1 for _ in User.objects.filter(username__regex=r"1\d$").iterator(chunk_size=4)) == 10

# Its foreign keys are deferred, so this fails at the commit.
inserted = False
try:
    with transaction.atomic():
        inserted = bool(User.groups.through.objects.create(user_id=999, group=editors))
    assert False
except IntegrityError:
    assert inserted

models = io.StringIO()
call_command("inspectdb", stdout=models)
for line in ("class AuthUser(models.Model):", "username = models.CharField(unique=True, max_length=150)",
             "group = models.ForeignKey(AuthGroup, models.DO_NOTHING)", "unique_together = (('app_label', 'model'),)"):
    assert line in models.getvalue(), models.getvalue()
assert "Unable to inspect" not in models.getvalue(), models.getvalue()

call_command("flush", interactive=False, verbosity=0)
assert User.objects.create(username="first").id == 1
call_command("migrate", "flatpages", "zero", verbosity=0)
