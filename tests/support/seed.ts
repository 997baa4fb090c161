import fc from 'fast-check';

// A fixed seed makes failures reproducible. A longer search, with PROPERTY_RUNS, uses a random seed.
if (!process.env.PROPERTY_RUNS) fc.configureGlobal({ seed: 1 });
