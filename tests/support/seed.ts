import fc from 'fast-check';

// A commit passes or fails the same way each time. A wider search, by PROPERTY_RUNS, draws new values.
if (!process.env.PROPERTY_RUNS) fc.configureGlobal({ seed: 1 });
