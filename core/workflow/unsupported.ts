export const NOT_SUPPORTED = 'not supported by this version of Skillwave';
