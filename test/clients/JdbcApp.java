import java.io.StringReader;
import java.math.BigDecimal;
import java.net.URI;
import java.sql.*;
import java.time.OffsetDateTime;
import java.util.*;

public class JdbcApp {
  static void expect(Object actual, Object expected) {
    if (!String.valueOf(actual).equals(String.valueOf(expected))) throw new AssertionError(actual + " is not " + expected);
  }

  static List<String> rows(ResultSet result, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    while (result.next()) {
      StringJoiner row = new StringJoiner(" ");
      for (String column : columns) row.add(result.getString(column));
      rows.add(row.toString());
    }
    return rows;
  }

  public static void main(String[] args) throws Exception {
    URI url = new URI(args[0]);
    String[] login = url.getUserInfo().split(":");
    try (Connection db = DriverManager.getConnection("jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath(), login[0], login[1])) {
      db.createStatement().execute("CREATE TABLE depot (id serial PRIMARY KEY, name varchar(20) NOT NULL UNIQUE);"
          + "CREATE TABLE parcel (depot int REFERENCES depot ON DELETE CASCADE, n int, weight numeric(6,2), sent timestamptz, codes int[], PRIMARY KEY (depot, n));"
          + "CREATE VIEW heavy AS SELECT * FROM parcel WHERE weight > 100; COMMENT ON TABLE depot IS 'Where parcels wait';"
          + "CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql AS 'SELECT 2 * x'");
      db.setAutoCommit(false);

      PreparedStatement depot = db.prepareStatement("INSERT INTO depot (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
      depot.setString(1, "north");
      depot.executeUpdate();
      expect(rows(depot.getGeneratedKeys(), "id"), "[1]");

      OffsetDateTime sent = OffsetDateTime.parse("2026-03-01T10:00:00Z");
      PreparedStatement parcel = db.prepareStatement("INSERT INTO parcel VALUES (1, ?, ?, ?, ?)");
      for (int n = 0; n < 500; n++) {
        parcel.setInt(1, n);
        parcel.setBigDecimal(2, BigDecimal.valueOf(n * 25, 2));
        parcel.setObject(3, sent);
        parcel.setArray(4, db.createArrayOf("int4", new Integer[] {n, 1}));
        parcel.addBatch();
      }
      expect(Arrays.stream(parcel.executeBatch()).sum(), 500);
      expect(db.unwrap(org.postgresql.PGConnection.class).getCopyAPI().copyIn("COPY depot (name) FROM STDIN", new StringReader("south\n")), 1);
      db.commit();

      // After five runs the driver prepares the statement by name, and asks for binary results.
      PreparedStatement heavy = db.prepareStatement("SELECT * FROM heavy WHERE n >= ? ORDER BY n");
      heavy.setFetchSize(7);
      for (int run = 0; run < 7; run++) {
        heavy.setInt(1, 450);
        ResultSet result = heavy.executeQuery();
        result.next();
        expect(List.of(result.getBigDecimal("weight"), result.getObject("sent", OffsetDateTime.class), Arrays.toString((Integer[]) result.getArray("codes").getArray())),
            List.of("112.50", sent, "[450, 1]"));
        expect(rows(result, "n").size(), 49);
      }

      ResultSet editable = db.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE).executeQuery("SELECT id, name FROM depot WHERE id = 2");
      expect(List.of(editable.getMetaData().isAutoIncrement(1), editable.getMetaData().getTableName(2), editable.getMetaData().isNullable(2)), "[true, depot, 0]");
      editable.next();
      editable.updateString("name", "east");
      editable.updateRow();
      expect(rows(db.createStatement().executeQuery("SELECT name FROM depot ORDER BY id"), "name"), "[north, east]");

      CallableStatement twice = db.prepareCall("{? = call twice(?)}");
      twice.registerOutParameter(1, Types.INTEGER);
      twice.setInt(2, 21);
      twice.execute();
      expect(twice.getInt(1), 42);

      DatabaseMetaData meta = db.getMetaData();
      expect(rows(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS"),
          "[depot TABLE Where parcels wait, parcel TABLE null, heavy VIEW null]");
      expect(rows(meta.getColumns(null, "public", "depot", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE"), "[id serial 10 NO, name varchar 20 NO]");
      expect(rows(meta.getPrimaryKeys(null, "public", "parcel"), "COLUMN_NAME", "KEY_SEQ"), "[depot 1, n 2]");
      expect(rows(meta.getImportedKeys(null, "public", "parcel"), "PKTABLE_NAME", "FKCOLUMN_NAME", "DELETE_RULE", "PK_NAME"), "[depot depot 0 depot_pkey]");
      expect(rows(meta.getIndexInfo(null, "public", "depot", true, false), "INDEX_NAME", "COLUMN_NAME"), "[depot_name_key name, depot_pkey id]");
      expect(rows(meta.getFunctionColumns(null, "public", "twice", "%"), "COLUMN_NAME", "TYPE_NAME"), "[returnValue int4, x int4]");
      expect(rows(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME"), "[twice]");
      expect(rows(meta.getTablePrivileges(null, "public", "depot"), "PRIVILEGE").contains("SELECT"), true);
      expect(rows(meta.getSchemas(), "TABLE_SCHEM").contains("public") && rows(meta.getTypeInfo(), "TYPE_NAME").contains("jsonb"), true);
      expect(rows(meta.getCatalogs(), "TABLE_CAT").contains(db.getCatalog()) && meta.getSQLKeywords().contains("vacuum"), true);
      expect(List.of(meta.getMaxTableNameLength(), db.getTransactionIsolation(), db.getSchema()), "[63, 2, public]");
    }
  }
}
