// From the sources' leaving packets to the port: finds each one's header by its tag, and puts it back on.
// Those that the ingress has diverted go to the waiting room instead.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_egress #(
    parameter WIDTH = 512,
    parameter SOURCES = 5
) (
    input  wire                                           clk,
    input  wire                                           rst,
    input  wire                                           header_write,
    input  wire [`NF_USER_SHELL_BITS-1:0]                 header_tag,
    input  wire [`NF_SHELL_HEADER_BITS-1:0]               header,
    input  wire                                           routed,
    input  wire [`NF_USER_SHELL_BITS-1:0]                 routed_tag,
    input  wire                                           diverted,
    input  wire [SOURCES*(`NF_USER_SHELL_BITS+WIDTH)-1:0] s_data,
    input  wire [SOURCES-1:0]                             s_last,
    input  wire [SOURCES-1:0]                             s_valid,
    output wire [SOURCES-1:0]                             s_ready,
    output reg                                            free,
    output reg  [`NF_USER_SHELL_BITS-1:0]                 free_tag,
    output wire                                           busy,
    output wire                                           sent,
    output wire [WIDTH-1:0]                               held_data,
    output wire                                           held_last,
    output wire [`NF_USER_LENGTH_BITS-1:0]                held_length,
    output wire                                           held_valid,
    output wire [WIDTH-1:0]                               m_axis_tdata,
    output wire [WIDTH/8-1:0]                             m_axis_tkeep,
    output wire                                           m_axis_tvalid,
    input  wire                                           m_axis_tready,
    output wire                                           m_axis_tlast,
    output wire [15:0]                                    m_axis_tuser
);
    localparam TAG = `NF_USER_SHELL_BITS, LENGTH = `NF_USER_LENGTH_BITS;

    wire [WIDTH-1:0] merged_data, bare_data, whole_data;
    wire [TAG-1:0] merged_tag, tag;
    wire merged_last, merged_valid, merged_ready, bare_last, bare_valid, advance;

    nf_merge #(.BITS(TAG + WIDTH), .INPUTS(SOURCES)) merge (
        .clk(clk), .rst(rst), .s_data(s_data), .s_last(s_last), .s_valid(s_valid), .s_ready(s_ready),
        .m_data({merged_tag, merged_data}), .m_last(merged_last), .m_valid(merged_valid), .m_ready(merged_ready)
    );

    nf_skid #(.BITS(1 + TAG + WIDTH)) skid (
        .clk(clk), .rst(rst), .s_data({merged_last, merged_tag, merged_data}), .s_valid(merged_valid), .s_ready(merged_ready),
        .m_data({bare_last, tag, bare_data}), .m_valid(bare_valid), .m_ready(advance)
    );

    // Two stages, for the RAM.
    wire [`NF_SHELL_HEADER_BITS-1:0] found;
    reg [WIDTH-1:0] fetched_data, found_data;
    reg [TAG-1:0] noted_tag;
    reg fetched_last, fetched_valid, found_last, found_valid, notes, noted;
    wire found_diverted;

    nf_ram #(.BITS(`NF_SHELL_HEADER_BITS), .DEPTH(1 << TAG), .FORWARD(0)) headers (
        .clk(clk), .write(header_write), .write_address(header_tag), .write_data(header),
        .read(advance), .read_address(tag), .advance(advance), .read_data(found)
    );

    nf_ram #(.BITS(1), .DEPTH(1 << TAG), .FORWARD(0)) diversions (
        .clk(clk), .write(notes), .write_address(noted_tag), .write_data(noted),
        .read(advance), .read_address(tag), .advance(advance), .read_data(found_diverted)
    );

    always @(posedge clk) begin
        {notes, noted_tag, noted} <= {routed, routed_tag, diverted};
        if (advance) begin
            {fetched_valid, fetched_last, fetched_data} <= {bare_valid, bare_last, bare_data};
            {found_valid, found_last, found_data} <= {fetched_valid, fetched_last, fetched_data};
        end
        {free, free_tag} <= {advance && bare_valid && bare_last, tag};
        if (rst) {fetched_valid, found_valid, free} <= 0;
    end

    wire [LENGTH-1:0] length;
    wire [WIDTH/8-1:0] whole_keep;
    wire whole_last, whole_diverted, whole_valid, whole_ready;

    nf_nsh_push #(.WIDTH(WIDTH)) push (
        .clk(clk), .rst(rst), .advance(whole_ready),
        .s_data(found_data), .s_last(found_last), .s_header(found), .s_diverted(found_diverted),
        .s_valid(found_valid), .s_ready(advance),
        .m_data(whole_data), .m_last(whole_last), .m_length(length), .m_diverted(whole_diverted), .m_valid(whole_valid)
    );

    wire outward = whole_valid && !whole_diverted;

    assign {held_data, held_last, held_length} = {whole_data, whole_last, length};
    assign held_valid = whole_valid && whole_diverted && whole_ready;
    assign sent = outward && whole_last && whole_ready;

    nf_keep #(.WIDTH(WIDTH)) lanes (.remainder(length[$clog2(WIDTH/8)-1:0]), .last(whole_last), .keep(whole_keep));

    nf_skid #(.BITS(LENGTH + 1 + WIDTH / 8 + WIDTH)) port (
        .clk(clk), .rst(rst), .s_data({length, whole_last, whole_keep, whole_data}), .s_valid(outward),
        .s_ready(whole_ready), .m_data({m_axis_tuser[LENGTH-1:0], m_axis_tlast, m_axis_tkeep, m_axis_tdata}),
        .m_valid(m_axis_tvalid), .m_ready(m_axis_tready)
    );

    assign m_axis_tuser[15:LENGTH] = 0;
    assign busy = fetched_valid || found_valid || whole_valid || m_axis_tvalid;
endmodule

`default_nettype wire
