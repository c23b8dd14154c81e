// The ways on that several commands name.

export const EDIT_ADVICE = '"conta add" keeps it, "conta restore" with its path discards it';

export const CONFLICT_ADVICE =
  '"conta restore --ours PATH" keeps and pins the file here, "--theirs" takes the other version';
