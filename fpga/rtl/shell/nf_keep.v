// tkeep, from a packet's length. Inside the shell only the length travels.
`default_nettype none

module nf_keep #(
    parameter WIDTH = 512
) (
    input  wire [$clog2(WIDTH/8)-1:0] remainder,  // of the length, by the bytes of a beat
    input  wire                       last,
    output wire [WIDTH/8-1:0]         keep
);
    localparam [WIDTH/8-1:0] ALL = {WIDTH/8{1'b1}};

    assign keep = last && remainder != 0 ? ~(ALL << remainder) : ALL;
endmodule

`default_nettype wire
