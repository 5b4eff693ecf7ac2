import datetime, decimal, sys, threading, uuid
import psycopg
from psycopg.types.composite import CompositeInfo
from psycopg.types.enum import EnumInfo
from psycopg.types.json import Jsonb

with psycopg.connect(sys.argv[1]) as db:
    db.execute("CREATE TYPE mood AS ENUM ('low', 'high'); CREATE TYPE pair AS (a int, b text)")
    db.execute("CREATE TABLE event (id int PRIMARY KEY, key uuid, at timestamptz, cost numeric, tags text[], doc jsonb, took interval)")
    assert EnumInfo.fetch(db, "mood").labels == ["low", "high"]
    assert list(CompositeInfo.fetch(db, "pair").field_names) == ["a", "b"]

    at = datetime.datetime(2026, 5, 1, 12, tzinfo=datetime.timezone.utc)
    row = [1, uuid.UUID(int=7), at, decimal.Decimal("1.50"), ["a", None], {"k": 1}, datetime.timedelta(days=1, seconds=2)]
    db.execute("INSERT INTO event VALUES (%s, %s, %s, %s, %s, %s, %s)", [*row[:5], Jsonb(row[5]), row[6]])
    for binary in (False, True):
        assert list(db.execute("SELECT * FROM event", binary=binary).fetchone()) == row

    db.cursor().executemany("INSERT INTO event (id) VALUES (%s)", [(i,) for i in range(2, 21)])
    with db.cursor().copy("COPY event (id, tags) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "text[]"])
        copy.write_row((21, ["x\ty"]))
    with db.cursor().copy("COPY (SELECT id, tags FROM event WHERE id > 19 ORDER BY id) TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["int4", "text[]"])
        assert list(copy.rows()) == [(20, None), (21, ["x\ty"])]

    try:
        with db.transaction():
            db.execute("INSERT INTO event (id) VALUES (1)")
        assert False
    except psycopg.errors.UniqueViolation as error:
        assert error.diag.constraint_name == "event_pkey"
    with db.cursor("ids") as cursor:
        cursor.execute("SELECT id FROM event WHERE id > %s ORDER BY id", [15])
        assert cursor.fetchmany(2) == [(16,), (17,)] and len(cursor.fetchall()) == 4
    with db.pipeline():
        cursors = [db.execute("SELECT count(*) FROM event WHERE id <= %s", [i], prepare=True) for i in (3, 5)]
    assert [cursor.fetchone() for cursor in cursors] == [(3,), (5,)]
    db.commit()

    done = threading.Event()
    def keep_cancelling():
        while not done.wait(0.05):
            db.cancel()
    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        db.execute("SELECT pg_sleep(60)")
        assert False
    except psycopg.errors.QueryCanceled:
        done.set()
        canceller.join()
        db.rollback()
