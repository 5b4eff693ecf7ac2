import asyncio, datetime, decimal, sys
import asyncpg

async def main():
    async with asyncpg.create_pool(sys.argv[1], min_size=2, max_size=2) as pool:
        await pool.execute("""CREATE TYPE size AS ENUM ('s', 'm'); CREATE TYPE money_in AS (amount numeric, currency text);
            CREATE DOMAIN positive AS int CHECK (VALUE > 0);
            CREATE TABLE item (id bigserial PRIMARY KEY, sizes size[], price money_in, stock positive, added date)""")
        async with pool.acquire() as db:
            # Users' types make it read the catalog with a recursive query.
            values = [["s", "m"], (decimal.Decimal("9.90"), "EUR"), 3, datetime.date(2026, 1, 2)]
            row = await db.fetchrow("INSERT INTO item VALUES (DEFAULT, $1, $2, $3, $4) RETURNING *", *values)
            assert (row["id"], row["sizes"], row["price"]["currency"], row["added"]) == (1, values[0], "EUR", values[3])

            assert await db.copy_records_to_table("item", records=[(i, i) for i in range(10, 110)], columns=["id", "stock"]) == "COPY 100"
            await db.executemany("UPDATE item SET stock = stock + $2 WHERE id = $1", [(10, 1), (11, 2)])
            statement = await db.prepare("SELECT sum(stock) FROM item WHERE id = ANY($1)")
            assert [type.name for type in statement.get_parameters()] == ["int8[]"]
            assert await statement.fetchval([10, 11]) == 24
            async with db.transaction(isolation="repeatable_read"):
                assert len([row async for row in db.cursor("SELECT id FROM item", prefetch=30)]) == 101
            try:
                await db.execute("UPDATE item SET stock = $1::int", 0)
                assert False
            except asyncpg.CheckViolationError:
                pass

            heard = asyncio.get_running_loop().create_future()
            listener = lambda *args: heard.set_result(args[-1])
            await db.add_listener("restock", listener)
            await pool.execute("SELECT pg_notify('restock', $1)", "10")
            assert await heard == "10"
            await db.remove_listener("restock", listener)

asyncio.run(main())
