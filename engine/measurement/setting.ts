import { defineSetting, type Settings } from '../../catalog/settings.ts';

defineSetting({
  name: 'skerry.measure',
  initial: 'on',
  kind: 'bool',
  superuserOnly: true,
  planNeutral: true,
  description: 'Whether statements count towards the statistics tables and the advice.',
});

export const isMeasured = ({ settings }: { settings: Settings }): boolean =>
  settings.changed['skerry.measure'] !== 'off';
