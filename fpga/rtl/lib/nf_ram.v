// Block RAM with one write port and one read port. Data comes two cycles after its address: one in the RAM, and one in
// the register that follows it. `read` and `advance` enable those two steps; tie both high in a pipeline that never stops.
//
// A read of the address that is being written gives the new data. With FORWARD = 0 it gives rubbish, as real RAMs do,
// and saves a register of BITS. A write in any later cycle is never seen by that read.
`default_nettype none

module nf_ram #(
    parameter BITS = 32,
    parameter DEPTH = 512,
    parameter FORWARD = 1
) (
    input  wire                     clk,
    input  wire                     write,
    input  wire [$clog2(DEPTH)-1:0] write_address,
    input  wire [BITS-1:0]          write_data,
    input  wire                     read,
    input  wire [$clog2(DEPTH)-1:0] read_address,
    input  wire                     advance,
    output reg  [BITS-1:0]          read_data
);
    (* no_rw_check *) reg [BITS-1:0] words [0:DEPTH-1];
    reg [BITS-1:0] fetched, written;
    reg forwarded;

    wire collides = write && write_address == read_address;

    always @(posedge clk) begin
        if (write) words[write_address] <= write_data;
        if (read) begin
            fetched <= words[read_address];
            forwarded <= FORWARD != 0 && collides;
            if (FORWARD != 0) written <= write_data;
`ifndef SYNTHESIS
            if (collides) fetched <= ~write_data;  // so that a test fails if it relies on this
`endif
        end
        if (advance) read_data <= forwarded ? written : fetched;
    end

`ifndef SYNTHESIS
    // As after configuration. A reset does not clear it.
    integer i;
    initial begin
        for (i = 0; i < DEPTH; i = i + 1) words[i] = 0;
        {fetched, written, forwarded, read_data} = 0;
    end
`endif
endmodule

`default_nettype wire
