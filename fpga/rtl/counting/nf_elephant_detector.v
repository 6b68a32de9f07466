// Counts each flow's bytes, and calls it an elephant from the packet that takes it to its slot's threshold.
// A signal's suffix is its stage in the flow table.
`default_nettype none
`include "nf_header.vh"
`include "nf_elephant_detector.vh"

module nf_elephant_detector #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [47:0]               now,

    input  wire [WIDTH-1:0]          s_axis_tdata,
    input  wire [WIDTH/8-1:0]        s_axis_tkeep,
    input  wire                      s_axis_tvalid,
    output wire                      s_axis_tready,
    input  wire                      s_axis_tlast,
    input  wire [`NF_USER_BITS-1:0]  s_axis_tuser,

    output wire [WIDTH-1:0]          m_axis_tdata,
    output wire [WIDTH/8-1:0]        m_axis_tkeep,
    output wire                      m_axis_tvalid,
    input  wire                      m_axis_tready,
    output wire                      m_axis_tlast,
    output wire [`NF_USER_BITS-1:0]  m_axis_tuser,

    input  wire [15:0]               reg_addr,
    input  wire [31:0]               reg_wdata,
    input  wire                      reg_write,
    input  wire                      reg_read,
    output wire [31:0]               reg_rdata,
    output wire                      reg_done,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire                      m_event_valid,
    input  wire                      m_event_ready
);
    localparam SLOT = CHAINS > 1 ? $clog2(CHAINS) : 1;
    localparam LENGTH = `NF_USER_LENGTH_BITS, DROP = `NF_DROP_BITS, OCTETS = `NF_ELEPHANT_DETECTOR_SIZE_OCTETS_BITS;
    localparam THRESHOLD = 50, TIMEOUT = 32, TENANCY = `NF_ELEPHANT_DETECTOR_EVENT_ELEPHANT_TENANCY_BITS;
    localparam TOTALS = `NF_ELEPHANT_DETECTOR_TOTALS_BITS;

    wire [7:0] limits_slot, totals_slot;
    wire [THRESHOLD-1:0] limits_threshold, threshold5;
    wire [TIMEOUT-1:0] limits_timeout, timeout;
    wire [TENANCY-1:0] limits_tenancy, tenancy5, tenancy8;
    wire [TOTALS-1:0] totals, totals_wdata;
    wire [15:0] flows_addr;
    wire [31:0] flows_wdata, flows_rdata;
    wire limiting, totals_read, totals_clear, totals_done, flows_write, flows_read, flows_done;

    nf_elephant_detector_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done),
        .limits_slot(limits_slot), .limits_threshold(limits_threshold), .limits_timeout(limits_timeout),
        .limits_tenancy(limits_tenancy), .limits_start(limiting), .limits_done(1'b1),
        .totals_index(totals_slot), .totals_write(totals_clear), .totals_wdata(totals_wdata), .totals_read(totals_read),
        .totals_rdata(totals), .totals_done(totals_done),
        .flows_addr(flows_addr), .flows_wdata(flows_wdata), .flows_write(flows_write), .flows_read(flows_read),
        .flows_rdata(flows_rdata), .flows_done(flows_done)
    );

    wire [`NF_HDR_BITS-1:0] header;
    wire [`NF_HDR_KEY] early_key, key7;
    wire [`NF_USER_BITS-1:0] early_user, user;
    wire [DROP-1:0] fault, fault6;
    wire early_valid, parsed;

    nf_parser #(.WIDTH(WIDTH)) parser (
        .clk(clk), .rst(rst), .in_valid(s_axis_tvalid && s_axis_tready), .in_data(s_axis_tdata), .in_last(s_axis_tlast),
        .in_user(s_axis_tuser), .early_valid(early_valid), .early_key(early_key), .early_user(early_user),
        .out_valid(parsed), .out_header(header), .out_fault(fault), .out_user(user)
    );

    // Each of a slot's limits is read just in time.
    wire [SLOT-1:0] slot = user[`NF_USER_SLOT_LOW+:SLOT];
    wire [SLOT-1:0] slot3, slot7;
    wire [LENGTH-1:0] length5;

    nf_ram #(.BITS(TIMEOUT), .DEPTH(1 << SLOT)) timeouts (
        .clk(clk), .write(limiting), .write_address(limits_slot[SLOT-1:0]), .write_data(limits_timeout),
        .read(1'b1), .read_address(early_user[`NF_USER_SLOT_LOW+:SLOT]), .advance(1'b1), .read_data(timeout)
    );
    nf_ram #(.BITS(TENANCY + THRESHOLD), .DEPTH(1 << SLOT)) thresholds (
        .clk(clk), .write(limiting), .write_address(limits_slot[SLOT-1:0]),
        .write_data({limits_tenancy, limits_threshold}),
        .read(1'b1), .read_address(slot3), .advance(1'b1), .read_data({tenancy5, threshold5})
    );
    nf_delay #(.BITS(SLOT), .CYCLES(3)) slot_to_3 (.clk(clk), .in(slot), .out(slot3));
    nf_delay #(.BITS(LENGTH), .CYCLES(5)) length_to_5 (.clk(clk), .in(user[`NF_USER_LENGTH]), .out(length5));
    nf_delay #(.BITS(TENANCY), .CYCLES(3)) tenancy_to_8 (.clk(clk), .in(tenancy5), .out(tenancy8));

    reg [LENGTH-1:0] length6, length7;
    reg [THRESHOLD:0] short6, short7;  // what the flow must have had before this packet. It may be negative
    reg keyed7;

    wire [OCTETS-1:0] had;
    wire [DROP-1:0] fault7;
    wire ready, wants_gap, valid6, unreadable6, reverse6, valid7, unreadable7, reverse7, found, barred, room, was;

    wire reaches = short7[THRESHOLD] || had >= {{OCTETS - THRESHOLD{1'b0}}, short7[THRESHOLD-1:0]};
    wire elephant = found ? was || reaches : short7[THRESHOLD] || short7 == 0;
    wire [OCTETS-1:0] alone = {{OCTETS - LENGTH{1'b0}}, length7};
    wire [OCTETS-1:0] octets = found ? had + alone : alone;

    // As on a server, opening a flow and counting its first packet are a version each.
    nf_flow_table #(
        .VALUE_BITS(1 + OCTETS), .META_BITS(DROP + 2), .DEPTH(DEPTH), .CHAINS(CHAINS), .CLASSES(1), .FIRST_VERSION(2)
    ) flows (
        .clk(clk), .rst(rst), .now(now), .ready(ready), .wants_gap(wants_gap),
        .s_valid(parsed), .s_slot(slot), .s_key(header[`NF_HDR_KEY]), .s_time(user[`NF_USER_TIME]),
        .s_timeouts({2'd0, timeout}), .s_meta({fault, header[`NF_HDR_UNREADABLE], user[`NF_USER_REVERSE]}),
        .e_valid(valid6), .e_meta({fault6, unreadable6, reverse6}),
        .m_valid(valid7), .m_meta({fault7, unreadable7, reverse7}), .m_slot(slot7), .m_key(key7),
        .m_found(found), .m_barred(barred), .m_value({was, had}), .m_room(room),
        .u_write(keyed7), .u_value({elephant, octets}), .u_refresh(1'b1), .u_class(1'b0), .u_changed(1'b1),
        .reg_addr(flows_addr), .reg_wdata(flows_wdata), .reg_write(flows_write), .reg_read(flows_read),
        .reg_rdata(flows_rdata), .reg_done(flows_done)
    );

    reg [`NF_HDR_KEY] key8;
    reg [OCTETS-1:0] octets8;
    reg [7:0] slot8;
    reg [DROP-1:0] fault8;
    reg valid8, tracked8, elephant8, was8, reverse8;

    always @(posedge clk) begin
        short6 <= {1'b0, threshold5} - {{THRESHOLD + 1 - LENGTH{1'b0}}, length5};
        {length6, length7, short7} <= {length5, length6, short6};
        keyed7 <= fault6 == `NF_DROP_NONE && !unreadable6;
        {valid8, tracked8, elephant8, was8} <= {valid7 && !rst, valid7 && keyed7 && room, elephant, found && was};
        {key8, octets8, fault8, reverse8, slot8} <= {key7, octets, fault7, reverse7, 8'd0};
        slot8[SLOT-1:0] <= slot7;
    end

    wire [4:0] queued;
    wire heard, starved, note;
    wire becomes = tracked8 && elephant8 && !was8;
    wire untracked = valid8 && fault8 == `NF_DROP_NONE && !tracked8;
    wire unused = &{1'b0, limits_slot, totals_slot, totals_wdata, header, user, early_valid, early_key, early_user,
                    valid6, reverse6, unreadable7, barred, queued, note};

    nf_fifo #(.BITS(`NF_EVENT_BITS), .DEPTH(16)) events (
        .clk(clk), .rst(rst), .s_data(`NF_ELEPHANT_DETECTOR_EVENT_ELEPHANT_PACK(slot8, tenancy8, key8, octets8)),
        .s_valid(becomes), .s_ready(heard), .m_data(m_event_data), .m_valid(m_event_valid), .m_ready(m_event_ready),
        .count(queued)
    );

    nf_counters #(.ADDRESS_BITS(SLOT), .LANES(3)) counters (
        .clk(clk), .rst(rst), .wiping(1'b0), .wipe_address(16'd0),
        .add(becomes || untracked), .add_address(slot8[SLOT-1:0]), .amounts({becomes && !heard, untracked, becomes}),
        .host_read(totals_read), .host_clear(totals_clear), .host_address(totals_slot[SLOT-1:0]), .value(totals),
        .host_done(totals_done), .starved(starved)
    );

    nf_gate #(.WIDTH(WIDTH), .LATENCY(16)) gate (
        .clk(clk), .rst(rst), .pause(!ready || wants_gap || starved), .verdict_valid(valid8), .verdict_drop(fault8),
        .verdict_label({3'd0, tracked8 && elephant8 && !reverse8}), .verdict_note(1'b0),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), .m_note(note)
    );
endmodule

`default_nettype wire
