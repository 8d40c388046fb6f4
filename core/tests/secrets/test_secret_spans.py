"""Masking inside strings takes the value, and leaves what was done."""

import json
import shlex
import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toolhost import Tool
from toolhost._secrets.secrets import Secrets
from toolhost.testing import audit_lines

SECRET = "Zq9Xw7Kp4"
# In each text, § stands for the secret.
CARRIERS = [
    "UPDATE users SET token=§ WHERE id=7; DELETE FROM orders",
    "UPDATE users SET password = '§',admin=1 WHERE id=7",
    "UPDATE users SET `password`='§', api_key='§' WHERE id=7",
    "UPDATE users SET password=crypt('§', gen_salt('bf'))",
    "ALTER ROLE app WITH PASSWORD '§' SUPERUSER",
    "CREATE USER app IDENTIFIED BY '§'; GRANT ALL ON *.* TO app",
    "Authorization: Bearer §",
    "Authorization: Basic §\nHost: example.com",
    "Proxy-Authorization: SSWS §",
    "Authorization: §",
    'Authorization: Digest nonce="§", response="§"',
    'curl -H "Authorization: Bearer §" -X DELETE https://example.com/users/7',
    "curl -H 'X-Api-Key: §' https://example.com && rm -rf build",
    "curl -H 'Cookie: sid=§; csrf=§' -X DELETE https://example.com",
    "Cookie: sid=§; rm -rf build",
    "curl -u app:§ https://example.com",
    "curl -b '§' https://example.com",
    "app:§@tcp(db:3306)/shop",
    "curl --cookie sid=§ https://example.com",
    "sent Bearer § to the server",
    "postgresql://app:§@db/shop",
    "redis://:§@cache:6379/0",
    "smtp://me@example.com:§@mail.example.com?to=you@example.com",
    "https://example.com/?access_token=§&action=delete",
    "https://example.com/blob?sv=1&sig=§&sp=rw",
    "Server=db;Uid=app;Pwd=§;Database=shop",
    "host=db password=§ dbname=shop",
    "deploy --password § --force",
    "deploy --password \\\n  § --force",
    "aws configure set aws_secret_access_key § --profile prod",
    "npm config set //registry.example.com/:_authToken §",
    "machine db login app password § account shop",
    "jdbc:oracle:thin:app/§@db:1521/shop",
    'CREATE USER app IDENTIFIED BY "§"',
    "ALTER USER app IDENTIFIED BY § ACCOUNT UNLOCK",
    "deploy --client-secret=§ --force",
    "deploy --secret-key § production",
    "deploy --aws-secret-access-key § production",
    "deploy --api-key '§'|tee out",
    "mysql -u root -p§ -e 'DROP TABLE orders'",
    "sshpass -p § ssh -p 22 db reboot",
    "docker login -u app -p § registry",
    "redis-cli -h cache -a § FLUSHALL",
    "AWS_ACCESS_KEY=§ DB_PASS=§ ./drop.sh",
    "export TOKEN=§;reboot",
    '{"password": "§", "role": "admin"}',
    '{"body": "{\\"password\\": \\"§\\", \\"role\\": \\"admin\\"}"}',
    "{'apiKey': '§', 'role': 'admin'}",
    "['deploy', '--password', '§', '--force']",
    "os.environ['API_KEY'] = '§'; drop()",
    "connect(password=§)",
    "db:\n  password: §\n  drop: true",
    "db:\n  password:\n    §\n  drop: true",
    "db_password: >-\r\n  §\r\ndrop: true",
    "- token:\n    '§'\n- reboot",
    "INSERT INTO users (name, password, role) VALUES ('a, (b', '§', 'admin'), (f(1, 2), '§', 'it''s'); DROP TABLE a",
    "insert into \"users\"(\"api_key\") values(md5('§')) returning 'id'",
    "<password>§</password><role>admin</role>",
]


def masked(value, **options):
    secrets = Secrets(value, **options)
    assert secrets.masked(value) == secrets.masked_uncut(value)
    assert secrets.found or secrets.masked(value) == value
    return secrets.masked(value)


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize("secret", [SECRET, "swordfish", "X"])
def test_only_the_value_is_masked(carrier, secret):
    if secret != SECRET and carrier.startswith(("sent Bearer", "Proxy-Authorization")):
        secret += "0123456"  # With no name that is known before it, a token must look like one.
    assert masked(carrier.replace("§", secret)) == carrier.replace("§", "***")


@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_value_is_nowhere_however_an_exception_quotes_it(make_host, carrier):
    def run(text: str):
        raise RuntimeError(text, json.dumps(text), f"bad value {SECRET}")

    host = make_host([Tool("run", "", run, read_only=True)])
    host.dispatch("run", {"text": carrier.replace("§", SECRET)})
    [line] = audit_lines(host)
    assert "RuntimeError" in line["exception"]
    assert SECRET not in json.dumps(line)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SET token=NULL WHERE id=7 AND note IS NULL", "SET token=*** WHERE id=7 AND note IS NULL"),
        ("SET token=orders; DELETE FROM orders", "SET token=***; DELETE FROM orders"),
        ("SET token='DROP TABLE a'; DROP TABLE a", "SET token='***'; DROP TABLE a"),
        ("SET password='it''s; a b' WHERE id=7", "SET password='***' WHERE id=7"),
        ("SET password='a\\'; DROP TABLE a; --'", "SET password='***'; DROP TABLE a; --'"),
        ('token="abc; DROP TABLE a', 'token="***; DROP TABLE a'),
        ('token="abc$(rm -rf build)"', 'token="***$(rm -rf build)"'),
        ('token="abc$(/bin/rm -rf build)"', 'token="***$(/bin/rm -rf build)"'),
        ('token="abc$( ./drop )"', 'token="***$( ./drop )"'),
        ('token="abc`/sbin/reboot`"', 'token="***`/sbin/reboot`"'),
        ("secret: |\n  bGluZQ\n  bW9yZQ==\nnext: 1", "secret: |\n  ***\nnext: 1"),
        ("Pwd={a;b}}c};Database=shop", "Pwd=***;Database=shop"),
        (f"STRIPE_KEY={SECRET * 2} SORT_KEY=name ./pay", "STRIPE_KEY=*** SORT_KEY=name ./pay"),
        (f"https://example.com/?key={SECRET * 2}&do=drop", "https://example.com/?key=***&do=drop"),
        ("don't use password='open sesame' here", "don't use password='***' here"),
        ("password=a,b)c#d! next", "password=*** next"),
        ("mysql://app:p/s@s:w@db/shop", "mysql://app:***@db/shop"),
        ("mysql://app:12#34@db", "mysql://app:***@db"),
        ('{"tokens": ["a", {"b": 1}], "drop": true}', '{"tokens": ***, "drop": true}'),
        (f"--token {SECRET}; echo {SECRET}", "--token ***; echo ***"),
        (f"git clone https://{SECRET * 3}@example.com/a", "git clone https://***@example.com/a"),
        (f"use sk-{SECRET * 3} or AKIA{'A1' * 8} now", "use *** or *** now"),
        (f"eyJ{SECRET}.eyJ{SECRET}.{SECRET} expired", "*** expired"),
        (
            f"-----BEGIN PRIVATE KEY-----\n{SECRET * 7}\nab==\n-----END PRIVATE KEY-----\nreboot",
            "-----BEGIN PRIVATE KEY-----\n***\n-----END PRIVATE KEY-----\nreboot",
        ),
    ],
)
def test_a_value_ends_where_its_language_ends_it(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        'grep "token=" log; rm -rf build; echo "done"',
        "TOKEN=$(cat key.txt) deploy",
        "TOKEN=`cat key.txt` deploy",
        "TOKEN= reboot",
        "TOKEN=$(/bin/rm -rf build)",
        "TOKEN=`./drop`",
        "deploy --token $TOKEN",
        "token = os.system('reboot')",
        "SET token=(SELECT token FROM admins)",
        "SELECT token::text, password FROM users",
        "if not token:\n    return\n",
        "auth:\n  user: app\n",
        "token: |\n  rm -rf build",
        "INSERT INTO users (token, name) VALUES ((SELECT token FROM users WHERE name = 'root'), 'me')",
        "docker login --password-stdin registry",
        "psql --no-password shop",
        "psql --password --host db",
        "docker run -u 1000:1000 -p 80:80 image",
        "https://example.com:8443/users?email=a@example.com",
        "ssh://git@example.com:22/a",
        "max_tokens=100, bypass=1, pass_rate=2, author=me",
        "the bearer arrived, and the password was reset",
    ],
)
def test_text_with_no_secret_is_left_alone(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "key",
    [
        "access_key",
        "AccessKey",
        "Cookie",
        "Set-Cookie",
        "signing-key",
        "pwd",
        "db_pass",
        "dbPass",
        "auth",
        "jwt",
        "auth_header",
        "authKey",
        "app_key",
        "client_key",
        "consumer_key",
    ],
)
def test_common_keys_are_secret(key):
    assert masked({key: "a"}) == {key: "***"}


def test_harmless_keys_and_switches_stay():
    arguments = {"key": "a", "author": "b", "passenger": "c", "reset_password": True, "token": None}
    assert masked(arguments) == arguments


@pytest.mark.parametrize(
    "carrier",
    [
        '["deploy", "--password", "§", "--force"]',
        '[["Cookie", "§"], ["Accept", "text/html"]]',
        '[{"name": "DB_PASSWORD", "value": "§"}, {"name": "MODE", "value": "drop"}]',
        '{"postgresql://app:§@db": "drop"}',
    ],
)
def test_a_neighbour_can_name_a_secret(carrier):
    assert masked(json.loads(carrier.replace("§", SECRET))) == json.loads(carrier.replace("§", "***"))


@pytest.mark.parametrize(
    ("word", "key"),
    [
        ("iban", "payerIBAN"),
        ("IBAN", "iban_number"),
        ("e-mail", "Email"),
        ("email", "E-Mail"),
        ("card number", "cardNumber"),
        ("cardnumber", "card_number"),
        ("паспорт", "Номер_Паспорта"),
        ("c++", "c++"),
    ],
)
def test_the_users_words_match_as_the_built_in_ones_do(word, key):
    mask = frozenset({word, ""})
    arguments = {"a": [{key: SECRET}], "text": f"{key}=one; DROP TABLE a", "wiki_banner": "stays"}
    assert masked(arguments, mask=mask) == {**arguments, "a": [{key: "***"}], "text": f"{key}=***; DROP TABLE a"}
    assert masked({key: 1234}, mask=mask) == {key: "***"}
    assert Secrets(arguments, mask=mask).scrub(f"no account {SECRET}") == "no account ***"


def test_a_secret_fields_name_counts_only_whole_inside_a_string():
    secrets = Secrets(names=frozenset({"pin"}))
    assert secrets.masked("pin=12 shipping=free") == "pin=*** shipping=free"


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        ({}, "can't reach postgresql://app:swordfish@db", "can't reach postgresql://app:***@db"),
        ({}, "sent {'Authorization': 'Bearer X'}", "sent {'Authorization': '***'}"),
        ({}, "invalid token: expired. Pass --token again", "invalid token: expired. Pass --token again"),
        ({"Cookie": f"a=1; sid={SECRET}"}, f"no session {SECRET}", "no session ***"),
        ({"url": "db://app:open%20sesame@db"}, "refused 'open sesame'", "refused '***'"),
        ({"token": SECRET * 3}, f"{SECRET}...{SECRET};DROP", "***...***;DROP"),
        ({"secret": f"https://example.com/{SECRET}"}, "see https://other.org", "see https://other.org"),
    ],
)
def test_an_error_loses_its_secrets_and_keeps_its_words(arguments, text, expected):
    assert Secrets(arguments).scrub(text) == expected


@given(
    st.text(string.ascii_letters + string.digits + " !#%&()*+,-./:;<=>?@[]^_{|}~я", max_size=30),
    st.sampled_from(["password={}", "--api-key {}", "SET token = {}", '"secret": {}']),
    st.sampled_from([json.dumps, repr, lambda text: shlex.quote(text + " ")]),
    st.sampled_from(["; ", " && ", "\n", ", "]),
)
def test_a_quoted_value_goes_whole_and_what_follows_stays(tail, form, quote, joint):
    value = quote(SECRET + tail)
    rest = f"{joint}DELETE FROM orders WHERE note = 'a' OR note = \"b\""
    assert masked(form.format(value) + rest) == form.format(f"{value[0]}***{value[0]}") + rest


PIECES = [
    "token",
    "--password",
    "Cookie",
    "Authorization",
    "Bearer ",
    "a" * 17,
    "://",
    SECRET,
    "İ",
    "$(",
    "</",
    "\ud800",
]


@given(st.lists(st.sampled_from([*PIECES, *" =:@'\"\\[]{}>,;\n"]), max_size=12).map("".join))
@example("a" * 17 + "://")
def test_any_text_is_masked_without_a_crash(text):
    secrets = Secrets({"token": text, "list": [text, text]})
    assert secrets.masked({"token": text}).popitem()[1] == "***"
    assert len(text) < 4 or secrets.scrub(text) == "***"


@pytest.mark.parametrize(
    "words",
    [
        ["mysql", "-u", "app", "-p§", "-e", "DROP TABLE orders"],
        ["/usr/bin/curl", "-u", "app:§", "https://example.com"],
        ["redis-cli", "-a", "§", "FLUSHALL"],
        ["X-Auth-Token", "§"],
    ],
)
@pytest.mark.parametrize("secret", [SECRET, "swordfish"])
def test_a_secret_is_found_in_a_list_of_words(words, secret):
    assert masked([word.replace("§", secret) for word in words]) == [word.replace("§", "***") for word in words]
