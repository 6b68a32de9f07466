// What passes from each tile of the regular-expression engine to the next.
`ifndef NF_REGEX_VH
`define NF_REGEX_VH

// A token names a row, and says what to do with it.
`define NF_TOKEN_ADDRESS 10:0
`define NF_TOKEN_ROW 7:0
`define NF_TOKEN_STEP 11
`define NF_TOKEN_CLEAR 12
`define NF_TOKEN_LOAD 13
`define NF_TOKEN_BITS 14

`define NF_TRACKS 12
`define NF_GROUP_BITS 9

`endif
