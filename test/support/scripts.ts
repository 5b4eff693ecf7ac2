// A script is blocks with a blank line between: comments (#), SQL, and after `----` what the SQL gives.
import fs from 'node:fs';

export const scriptsIn = (folder) =>
  fs
    .readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.sqltest'))
    .map((file) => `${folder}/${file}`);

async function outcomeOf(client, sql) {
  try {
    const { fields, rows, command, rowCount } = [await client.query({ text: sql, rowMode: 'array' })].flat().at(-1);
    if (fields.length === 0) return /^(INSERT|UPDATE|DELETE|MERGE)$/.test(command) ? [`${command} ${rowCount}`] : [];
    const lines = rows.map((row) => row.map((value) => (value === '' ? '(empty)' : (value ?? 'NULL'))).join(' | '));
    const header = fields
      .map(({ name, dataTypeID }) => `${name}:${dataTypeID < 10_000 ? dataTypeID : 'user'}`)
      .join(' | ');
    // Without ORDER BY the order is open, so it is not part of the answer.
    return [
      header,
      ...(/order by|^\s*(explain|fetch)/i.test(sql) ? lines : lines.sort()).map((line) => line.replaceAll('\n', '\\n')),
    ];
  } catch (error) {
    if (!error.code) throw error;
    return [`ERROR ${error.code}`];
  }
}

let databases = 0;

/** Runs a script in a database of its own, and gives it back with fresh output under each statement. */
export async function runScript(server, file) {
  const database = `script_${databases++}`;
  const admin = await server.connect();
  await admin.query(`CREATE DATABASE ${database}`);
  await admin.end();
  const client = await server.connect(database);
  const blocks = [];
  for (const block of fs.readFileSync(file, 'utf8').trim().split(/\n\n+/)) {
    const [input] = block.split('\n----\n');
    const sql = input.replace(/^#.*$/gm, '').trim();
    const output = sql ? await outcomeOf(client, sql) : [];
    blocks.push(output.length > 0 ? [input, '----', ...output].join('\n') : input);
  }
  await client.end();
  return `${blocks.join('\n\n')}\n`;
}
