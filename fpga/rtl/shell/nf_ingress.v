// From the port to a routed packet: stamps the time, gives a tag, takes NSH off and looks the path up.
// A packet for the waiting room is given no route, so that it goes straight to the egress.
//
// All stages after the first move together, while m_ready is high. It must come from a register.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"
`include "nf_nsh.vh"

module nf_ingress #(
    parameter WIDTH = 512
) (
    input  wire                                  clk,
    input  wire                                  rst,
    input  wire [47:0]                           now,
    input  wire [WIDTH-1:0]                      s_axis_tdata,
    input  wire                                  s_axis_tvalid,
    output wire                                  s_axis_tready,
    input  wire                                  s_axis_tlast,
    input  wire [15:0]                           s_axis_tuser,
    input  wire                                  s_released,  // it comes from the waiting room
    output wire                                  busy,
    output wire                                  received,    // a packet has come from the port
    output wire                                  misframed,

    input  wire [`NF_USER_SHELL_BITS-1:0]        tag,
    input  wire                                  tag_valid,
    output wire                                  tag_taken,
    output wire [`NF_USER_LENGTH_BITS-1:0]       tag_length,

    output wire [31:0]                           path_key,  // answered five stages later
    input  wire                                  path_found,
    input  wire                                  path_held,
    input  wire                                  path_reverse,
    input  wire [`NF_SHELL_ENTRY_ROUTE_BITS-1:0] path_route,

    input  wire                                  diverting,
    output wire                                  routed,    // m_packet's route is settled. These two come with it
    output wire                                  diverted,
    output wire                                  returned,

    output wire                                  header_write,
    output wire [`NF_USER_SHELL_BITS-1:0]        header_tag,
    output wire [`NF_SHELL_HEADER_BITS-1:0]      header,

    output wire [WIDTH-1:0]                      m_data,
    output wire                                  m_first,
    output wire                                  m_last,
    output wire [`NF_SHELL_PACKET_BITS-1:0]      m_packet,
    output wire [`NF_USER_DROP_BITS-1:0]         m_drop,
    output wire                                  m_valid,
    input  wire                                  m_ready
);
    localparam LENGTH = `NF_USER_LENGTH_BITS, TAG = `NF_USER_SHELL_BITS, DROP = `NF_USER_DROP_BITS;
    localparam STAMP = 2 + TAG + 48, ROUTE = `NF_SHELL_ENTRY_ROUTE_BITS;
    localparam LOOKUP = 4;  // the path table's stages after nf_nsh_pop's last
    localparam BEAT = 3 + DROP + TAG + 48 + LENGTH + 2 + WIDTH;

    // A frame that no queue could hold is cut to one beat at once.
    wire giant = s_axis_tuser > `NF_MAX_FRAME + `NF_NSH_LONG;
    wire [LENGTH-1:0] size = giant ? 0 : s_axis_tuser[LENGTH-1:0];
    wire [WIDTH-1:0] arrived_data;
    wire [47:0] arrived_time;
    wire arrived_giant, arrived_released, arrived_last, arrived_ready;

    nf_skid #(.BITS(2 + 48 + LENGTH + 1 + WIDTH)) port (
        .clk(clk), .rst(rst), .s_data({giant, s_released, now, size, s_axis_tlast, s_axis_tdata}),
        .s_valid(s_axis_tvalid), .s_ready(s_axis_tready),
        .m_data({arrived_giant, arrived_released, arrived_time, tag_length, arrived_last, arrived_data}),
        .m_valid(busy), .m_ready(arrived_ready)
    );

    wire [WIDTH-1:0] framed_data;
    wire [LENGTH-1:0] framed_length;
    wire [STAMP-1:0] framed_stamp;
    wire framed_first, framed_last, framed_valid, wrong_length;

    nf_framer #(.WIDTH(WIDTH), .USER_BITS(STAMP)) framer (
        .clk(clk), .rst(rst), .advance(m_ready), .may_start(tag_valid),
        .s_data(arrived_data), .s_last(arrived_last), .s_length(tag_length),
        .s_user({arrived_giant, arrived_released, tag, arrived_time}), .s_valid(busy), .s_ready(arrived_ready), .start(tag_taken),
        .m_data(framed_data), .m_first(framed_first), .m_last(framed_last), .m_length(framed_length),
        .m_user(framed_stamp), .m_valid(framed_valid), .misframed(wrong_length)
    );

    assign received = tag_taken && !arrived_released;
    assign misframed = wrong_length && !framed_stamp[STAMP-1];

    wire [WIDTH-1:0] bare_data;
    wire [47:0] bare_time;
    wire bare_first, bare_last, bare_valid, bare_giant, bare_released, bare_probe, bad, too_long;

    nf_nsh_pop #(.WIDTH(WIDTH), .USER_BITS(STAMP)) pop (
        .clk(clk), .rst(rst), .advance(m_ready),
        .s_data(framed_data), .s_first(framed_first), .s_last(framed_last), .s_length(framed_length),
        .s_user(framed_stamp), .s_valid(framed_valid), .next_key(path_key),
        .m_data(bare_data), .m_first(bare_first), .m_last(bare_last), .m_header(header), .m_probe(bare_probe),
        .m_bad(bad), .m_too_long(too_long), .m_user({bare_giant, bare_released, header_tag, bare_time}), .m_valid(bare_valid)
    );

    assign header_write = bare_valid && bare_first;

    // The beats wait for the path table.
    wire [DROP-1:0] bare_fault = bare_giant || too_long ? `NF_DROP_TOO_LONG : bad ? `NF_DROP_BAD_NSH : `NF_DROP_NONE;
    wire bare_may_wait = !bare_probe && !bare_released && bare_fault == `NF_DROP_NONE;
    reg [LOOKUP*BEAT-1:0] waiting;
    reg [LOOKUP-1:0] waiting_valid;

    wire [47:0] stamped;
    wire [LENGTH-1:0] length;
    wire [TAG-1:0] named;
    wire [DROP-1:0] fault;
    wire may_wait, released, probe;

    assign {may_wait, released, probe, fault, named, stamped, length, m_first, m_last, m_data} =
        waiting[LOOKUP*BEAT-1 -: BEAT];
    assign m_valid = waiting_valid[LOOKUP-1];

    // Every beat looks the path up, but only the first one's answer counts: the table may change within a packet.
    reg [ROUTE-1:0] kept_route;
    reg kept_found, kept_reverse;

    wire found = m_first ? path_found : kept_found;
    wire reverse = m_first ? path_reverse : kept_reverse;
    wire waits = may_wait && path_held && diverting;
    wire [ROUTE-1:0] first_hop_valid = 1 << `NF_SHELL_HOP_VALID_LOW;
    wire [ROUTE-1:0] route = m_first ? path_route & ~(waits ? first_hop_valid : 0) : kept_route;

    assign routed = m_valid && m_first && m_ready;
    assign {diverted, returned} = routed ? {waits, released} : 2'b00;
    assign m_packet = `NF_SHELL_PACKET_PACK(named, stamped, length, reverse, probe, route);
    assign m_drop = fault != `NF_DROP_NONE || found ? fault : `NF_DROP_UNKNOWN_PATH;

    always @(posedge clk) begin
        if (m_ready) begin
            waiting <= {
                waiting[(LOOKUP-1)*BEAT-1:0], bare_may_wait, bare_released, bare_probe,
                bare_fault, header_tag, bare_time, header[`NF_SHELL_HEADER_LENGTH], bare_first, bare_last, bare_data
            };
            waiting_valid <= {waiting_valid[LOOKUP-2:0], bare_valid};
            {kept_found, kept_reverse, kept_route} <= {found, reverse, route};
        end
        if (rst) waiting_valid <= 0;
    end
endmodule

`default_nettype wire
