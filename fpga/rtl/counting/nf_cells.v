// A small memory that is read, changed and written in every cycle, the same word too.
//
// `value` comes a cycle after `address`, and `next` is taken in that same cycle.
`default_nettype none

module nf_cells #(
    parameter BITS = 48,
    parameter ADDRESS_BITS = 7
) (
    input  wire                    clk,
    input  wire                    valid,
    input  wire [ADDRESS_BITS-1:0] address,
    output wire [BITS-1:0]         value,
    input  wire [BITS-1:0]         next
);
    (* ram_style = "distributed" *) reg [BITS-1:0] words [0:(1<<ADDRESS_BITS)-1];
    reg [ADDRESS_BITS-1:0] changing_at, writing_at;
    reg [BITS-1:0] fetched, written, forwarded;
    reg changing, writing, follows;

    wire newest = changing && changing_at == address;

    assign value = follows ? forwarded : fetched;

    always @(posedge clk) begin
        {changing, changing_at} <= {valid, address};
        {writing, writing_at, written} <= {changing, changing_at, next};
        if (writing) words[writing_at] <= written;
        // A bypass into `fetched` would be taken for a transparent RAM, whose register Yosys puts before the read.
        fetched <= words[address];
        forwarded <= newest ? next : written;
        follows <= newest || (writing && writing_at == address);
    end
endmodule

`default_nettype wire
